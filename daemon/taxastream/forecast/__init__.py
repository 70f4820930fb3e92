"""The CNN-LSTM forecaster: DNA as time series, and what a trained model expects of them."""
