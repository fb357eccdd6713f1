"""What a run's service is made of. None of it imports Keras."""
