"""Files and xarray objects as a `Scene`. Only this package reads a band's attributes."""
