"""What a downloaded product's metadata says of its bands. No pixel is read here."""

from rsindep.scene.products.description import CloudMask, Product, ProductBand
from rsindep.scene.products.finding import (
    find_product,
    folder_of_product_around,
    product_of_band_file,
)

__all__ = [
    "CloudMask",
    "Product",
    "ProductBand",
    "find_product",
    "folder_of_product_around",
    "product_of_band_file",
]
