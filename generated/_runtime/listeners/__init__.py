"""What happens beside training: logs, checkpoints and pictures."""
