"""The public functions on xarray objects: chunked reductions and maps on dask."""
