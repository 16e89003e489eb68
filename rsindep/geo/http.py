"""How GDAL is to treat a server that fails or stalls. rasterio and pyogrio each have their GDAL."""

# A time-out, too many requests, and the faults of a server or gateway that may pass.
TEMPORARY_STATUSES = (408, 429, 500, 502, 503, 504)
# Three tries of 8 s, so that a stalled server ends in an error well within a minute.
HTTP_SETTINGS = {
    "GDAL_HTTP_MAX_RETRY": "2",
    "GDAL_HTTP_RETRY_DELAY": "0.5",
    "GDAL_HTTP_RETRY_CODES": ",".join(map(str, TEMPORARY_STATUSES)),
    "GDAL_HTTP_CONNECTTIMEOUT": "8",
    "GDAL_HTTP_LOW_SPEED_TIME": "8",
    "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
}
