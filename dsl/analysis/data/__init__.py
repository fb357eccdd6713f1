"""The dataset, its fields and their augmentation."""
