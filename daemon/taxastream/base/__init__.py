"""What every package needs: errors, files, settings, and the compiling of kernels."""
