"""What LiteRT's and TFLite Micro's profilers print."""
