from taxastream.base.settings import BrokerSettings, FeedSettings, FollowSettings, SheetSettings


def main(settings: FeedSettings, kafka: BrokerSettings, sheets: SheetSettings, following: FollowSettings) -> int:
    """Send files, or a run as it is written, to Kafka. Reads that are sent twice are counted once."""
    from taxastream.kafka.feeder import feed

    return feed(settings, kafka, sheets, following)
