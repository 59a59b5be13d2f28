"""The run folder, zarr matrices and model files."""
