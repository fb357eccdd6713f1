"""SavedModel and TFLite files."""
