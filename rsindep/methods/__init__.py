"""The statistics, on plain arrays. Nothing here knows of files, xarray or dask."""
