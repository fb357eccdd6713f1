"""What happens beside training: logs, checkpoints, pictures and exports."""
