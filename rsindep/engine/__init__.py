"""A scene as blocks on dask: halos, samples, reductions and streaming."""
