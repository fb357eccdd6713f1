"""What Keras lacks, hides or gets wrong."""
