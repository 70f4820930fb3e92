"""The models and the default library that ship with taxastream."""

from pathlib import Path

CLASSIFIER = Path(__file__).parent / "classifier"
FORECASTER = Path(__file__).parent / "forecaster"
PRODUCTS = Path(__file__).parent / "products.onnx"  # has no weights: see taxastream_training.export
