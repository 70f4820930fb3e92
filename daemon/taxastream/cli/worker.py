from taxastream.base.settings import (
    BrokerSettings,
    ClassifierSettings,
    ServerSettings,
    SheetSettings,
    SurveySettings,
    WorkerSettings,
)


def main(
    settings: WorkerSettings,
    kafka: BrokerSettings,
    core: ClassifierSettings,
    sheets: SheetSettings,
    survey: SurveySettings,
    server: ServerSettings,
) -> int:
    """Classify and survey the reads on Kafka, until SIGTERM or Ctrl-C. The same command resumes it."""
    from taxastream.kafka.logs import set_up_logging
    from taxastream.kafka.worker import Worker
    from taxastream.output.terminal import show_summary

    set_up_logging(settings.log_format)
    status = Worker(settings, kafka, core).run(survey, sheets, server)
    if settings.out:
        show_summary(settings.out)  # of the run that was opened last
    return status
