"""SaPt-CNN-LSTM-AR-EA, of Yan et al. 2023, PeerJ, doi:10.7717/peerj.16192."""
