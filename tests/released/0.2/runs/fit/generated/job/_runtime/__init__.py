"""What the generated scripts share. tpugen copies these modules unchanged."""
