"""Language models: one decoder, its data, its losses, its answers and its exports."""
