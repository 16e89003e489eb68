"""Products' descriptions, checked by reading their pixels as the descriptions say."""

import datetime
import json
import random
import re
import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import rasterio
from rasterio.features import rasterize

from rsindep.errors import InputError
from rsindep.scene.products import CloudMask, find_product, product_of_band_file, storage
from tests import product_fixtures as made
from tests.shared_data import SAMPLE, SHARED, needs_shared_data

REAL = SHARED / "reference" / "products"
GROUND = made.reflectances(made.SENTINEL2_METRES)
VISIBLE = {code: GROUND[code] for code in ("B02", "B03", "B04", "B08")}
LANDSAT_GROUND = made.reflectances(range(1, 10))
CLOUD = np.zeros((36, 48), bool)
CLOUD[6:18, 12:30] = True
DATE = datetime.date(2023, 8, 13)
L2A_CODES = [code for code in made.SENTINEL2_METRES if code != "B10"]


def numbers(band):
    with rasterio.open(band.path) as file:
        return file.read(band.index)


def physical(band):
    return np.where(numbers(band) == band.nodata, np.nan, numbers(band) * band.scale + band.offset)


def features(product):
    return [band.name for band in product.bands if not band.left_out_as]


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text())
    assert count
    path.write_text(text)


def edit_item(path, change):
    item = json.loads(path.read_text())
    change(item)
    path.write_text(json.dumps(item))


def pack(folder, form):
    """As ESA's archives have the folder in them, and the USGS's only its files."""
    inside = (folder.parent, folder.name) if folder.suffix == ".SAFE" else (folder, ".")
    return shutil.make_archive(folder.parent / "download", form, *inside)


@pytest.fixture
def safe(tmp_path):
    return made.write_safe(tmp_path, GROUND, cloud=CLOUD, copies=True)


@pytest.fixture
def landsat(tmp_path):
    return made.write_landsat(tmp_path, LANDSAT_GROUND, cloud=CLOUD)


@pytest.fixture
def item(tmp_path):
    return made.write_stac_item(tmp_path, VISIBLE, cloud=CLOUD)


@pytest.mark.parametrize("level", ["1C", "2A"])
@pytest.mark.parametrize("baseline", ["03.01", "04.00", "05.09"])
def test_every_baseline_gives_the_grounds_reflectance_and_clouds(tmp_path, level, baseline):
    product = find_product(made.write_safe(tmp_path, GROUND, baseline, level, CLOUD, copies=True))
    assert features(product) == (L2A_CODES if level == "2A" else list(GROUND))
    assert product.date == DATE
    for code in features(product):
        step = made.SENTINEL2_METRES[code] // 10
        np.testing.assert_allclose(physical(product.band(code)), GROUND[code][::step, ::step])
    if level == "2A":
        assert product.mask == CloudMask(("SCL",), "scl")
        assert np.array_equal(numbers(product.band("SCL")) == made.CLOUD_SCL, CLOUD[::2, ::2])
        np.testing.assert_allclose(physical(product.band("WVP")), 1.8)
    elif baseline == "03.01":
        shapes = [{"type": "Polygon", "coordinates": rings} for rings in product.mask.polygons]
        with rasterio.open(product.band("B02").path) as file:
            assert np.array_equal(rasterize(shapes, file.shape, transform=file.transform), CLOUD)
    else:
        flags = sum(numbers(product.band(name)) for name in product.mask.bands)
        assert np.array_equal(flags, CLOUD[::6, ::6])


def test_every_way_to_name_a_safe(safe, monkeypatch):
    expected, archive = find_product(safe), pack(safe, "zip")
    assert set(expected.files) == {*safe.rglob("*.jp2"), safe / "MTD_MSIL2A.xml"}
    tile = next(safe.glob("GRANULE/*")) / "MTD_TL.xml"
    tile.touch()
    monkeypatch.chdir(safe.parent)
    for source in (safe.name, f"{safe}/", safe / "MTD_MSIL2A.xml", tile, safe.parent):
        assert find_product(source) == expected
    for source in (archive, "/vsizip/download.zip", f"/vsizip/{archive}/{safe.name}"):
        product = find_product(source)
        assert (product.title, product.files) == (safe.stem, (Path(archive),))
        np.testing.assert_allclose(physical(product.band("B04")), GROUND["B04"])
    assert product_of_band_file(product.band("B8A").path) == (product, product.band("B8A"))


def test_a_subdataset_has_gdals_bands_in_its_order(safe):
    name = f"SENTINEL2_L2A:{safe}/MTD_MSIL2A.xml:%s:EPSG_32633"
    assert features(find_product(name % "10m")) == ["B04", "B03", "B02", "B08"]
    assert features(find_product(name % "60m")) == ["B01", "B09"]
    assert find_product(name % "20m").mask.preset == "scl"
    assert find_product(name % "TCI") is None


def test_the_first_l2a_products_have_other_tags(tmp_path):
    safe = made.write_safe(tmp_path, GROUND, "02.05")
    expected = find_product(safe)
    edit(safe / "MTD_MSIL2A.xml", "IMAGE_FILE", "IMAGE_FILE_2A")
    edit(safe / "MTD_MSIL2A.xml", "(BOA|AOT|WVP)_QUANT", r"L2A_\1_QUANT")
    assert find_product(safe) == expected


def test_the_format_of_2016_opens_with_one_tile(tmp_path):
    safe = made.write_safe(tmp_path, GROUND, "02.04", "1C")
    expected = find_product(safe).bands
    metadata = (safe / "MTD_MSIL1C.xml").rename(safe / "S2A_OPER_MTD_SAFL1C_PDMC_20160101.xml")
    edit(metadata, r"<IMAGE_FILE>.*/(\w+)</IMAGE_FILE>", r"<IMAGE_ID>\1</IMAGE_ID>")
    assert find_product(safe).bands == expected
    edit(metadata, "</Granule>", "<IMAGE_ID>T33TXM_B01</IMAGE_ID></Granule>")
    with pytest.raises(InputError, match="several tiles"):
        find_product(safe)


def test_sen2cor_run_without_60_m(safe):
    edit(safe / "MTD_MSIL2A.xml", "<IMAGE_FILE>.*_60m</IMAGE_FILE>", "")
    edit(safe / "MTD_MSIL2A.xml", "05.09", "99.99")
    assert features(find_product(safe)) == [x for x in L2A_CODES if x not in ("B01", "B09")]
    assert find_product(safe).band("B02").offset == -0.1


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        ("<BOA_ADD_OFFSET.*\n", "", "lacks BOA_ADD_OFFSET for band_id 0"),
        ("05.09", "03.01", "baseline 03.01 has no offset"),
        (">10000<", ">0<", "BOA_QUANTIFICATION_VALUE as 0, which is not above 0"),
        ("<IMAGE_FILE>.*B04_10m.*", "", "lists no file for B04"),
        ("Level-2A", "Level-1C", "not the metadata that its name says"),
        ("</n1:Level.*", "", "cut short"),
    ],
)
def test_faulty_sentinel2_metadata_is_named(safe, pattern, replacement, message):
    edit(safe / "MTD_MSIL2A.xml", pattern, replacement)
    with pytest.raises(InputError, match=message):
        find_product(safe)


def test_each_sentinel2_band_has_its_own_offset(safe):
    edit(safe / "MTD_MSIL2A.xml", 'band_id="8">-1000', 'band_id="8">-500')
    assert [x.name for x in find_product(safe).bands if x.offset == -0.05] == ["B8A"]


@pytest.mark.parametrize("satellite", [4, 5, 7, 8, 9])
@pytest.mark.parametrize("level", [1, 2])
def test_landsat_gives_the_grounds_reflectance(tmp_path, satellite, level):
    folder = made.write_landsat(
        tmp_path, LANDSAT_GROUND, satellite, level, CLOUD, ("txt", "xml", "json")
    )
    product = find_product(folder)
    wanted = [1, 2, 3, 4, 5, 7] if satellite < 8 else [1, 2, 3, 4, 5, 6, 7] + [9] * (level == 1)
    assert features(product) == [f"{'SR_' * (level == 2)}B{number}" for number in wanted]
    for name, number in zip(features(product), wanted, strict=True):
        np.testing.assert_allclose(physical(product.band(name)), LANDSAT_GROUND[number], atol=2e-5)
    red = next(band.name for band in product.bands if band.common_name == "red")
    assert red.endswith("B3" if satellite < 8 else "B4")
    assert (product.date, product.mask) == (DATE, CloudMask(("QA_PIXEL",), "qa_pixel"))
    for metadata in folder.glob("*_MTL.*"):
        assert find_product(metadata).bands == product.bands


@pytest.mark.parametrize("form", ["tar", "gztar", "zip"])
def test_landsat_archives_open_and_cut_ones_are_refused(landsat, form):
    archive = Path(pack(landsat, form))
    product = find_product(archive)
    np.testing.assert_allclose(physical(product.band("SR_B5")), LANDSAT_GROUND[5], atol=2e-5)
    archive.write_bytes(archive.read_bytes()[: archive.stat().st_size // 2])
    with pytest.raises(InputError, match="cut short"):
        find_product(archive)


def test_a_night_scene_has_only_thermal_bands(tmp_path):
    folder = made.write_landsat(tmp_path, LANDSAT_GROUND, level=1)
    edit(next(folder.glob("*MTL.txt")), "ELEVATION = 30", "ELEVATION = -30")
    with pytest.raises(InputError, match="no reflectance"):
        find_product(folder)
    assert product_of_band_file(next(folder.glob("*_B10.TIF")))[1].scale == 3.342e-4


def test_older_landsat_is_refused_but_its_band_files_are_ordinary(tmp_path):
    (tmp_path / "LT52240631988227CUB02_MTL.txt").write_text("GROUP = L1_METADATA_FILE\n")
    (tmp_path / "LT52240631988227CUB02_B1.TIF").touch()
    with pytest.raises(InputError, match="older than Landsat Collection 2"):
        find_product(tmp_path)
    assert product_of_band_file(tmp_path / "LT52240631988227CUB02_B1.TIF") is None


def test_a_folder_of_two_products_is_refused(landsat, tmp_path):
    shutil.copytree(made.write_landsat(tmp_path, LANDSAT_GROUND, 7), landsat, dirs_exist_ok=True)
    with pytest.raises(InputError, match="holds 2 products"):
        find_product(landsat)
    assert product_of_band_file(next(landsat.glob("LE07*SR_B4.TIF")))[1].common_name == "nir"


@pytest.mark.parametrize(
    ("kind", "red", "other", "mask"),
    [("safe", "B04", "B08", "SCL"), ("landsat", "SR_B4", "SR_B5", "QA_PIXEL"),
     ("item", "B04", "B08", "SCL")],
)  # fmt: skip
def test_missing_files_stop_a_product_but_not_a_band_file(request, kind, red, other, mask):
    source = request.getfixturevalue(kind)
    whole = find_product(source)
    assert product_of_band_file(whole.band(red).path) == (whole, whole.band(red))
    Path(whole.band(mask).path).unlink()
    with pytest.raises(InputError, match=f"lacks its cloud mask.*{mask}"):
        find_product(source)
    assert features(find_product(source, masked=False)) == features(whole)
    Path(whole.band(other).path).unlink()
    with pytest.raises(InputError, match=f"lacks .*{other}"):
        find_product(source, masked=False)
    product, band = product_of_band_file(whole.band(red).path)
    assert (band, product.mask) == (whole.band(red), None)


def test_a_coarser_copy_is_scaled_too_and_a_users_file_is_not(safe):
    copy = next(safe.rglob("*_B04_60m.jp2"))
    np.testing.assert_allclose(physical(product_of_band_file(copy)[1]), GROUND["B04"][::6, ::6])
    assert product_of_band_file(shutil.copy(copy, copy.with_name("my_B04_60m.jp2"))) is None


def test_other_inputs_are_no_products(tmp_path):
    raster = shutil.copy(SAMPLE / "raleigh.tif", tmp_path)
    (tmp_path / "broken.json").write_text('{"about": "raleigh.tif"')
    (tmp_path / "list.json").write_text('{"type": "FeatureCollection", "stac_version": "1.0.0"}')
    archive = pack(tmp_path, "zip")
    names = [raster, tmp_path, tmp_path / "list.json", archive, f"/vsizip/{archive}/raleigh.tif"]
    for name in [*names, "absent.tif", "NETCDF:a.nc:b", "https://127.0.0.1/a.tif?" + "x" * 5000]:
        assert find_product(name) is None
        assert product_of_band_file(name) is None


@pytest.mark.parametrize("version", ["1.0.0", "1.1.0"])
@pytest.mark.parametrize("applied", [False, True])
def test_an_items_offset_is_applied_once(tmp_path, version, applied):
    path = made.write_stac_item(tmp_path, VISIBLE, version, applied)
    product = find_product(path)
    assert find_product(path.parent) == product
    assert (features(product), product.date) == (list(VISIBLE), DATE)
    assert product.mask == CloudMask(("SCL",), "scl")
    for code, ground in VISIBLE.items():
        np.testing.assert_allclose(physical(product.band(code)), ground)


@pytest.mark.parametrize(("baseline", "offset"), [("03.00", 0), ("05.10", -0.1)])
def test_an_item_without_factors_gets_those_of_its_baseline(item, baseline, offset):
    def change(content):
        content["properties"]["s2:processing_baseline"] = baseline
        for asset in content["assets"].values():
            asset.pop("raster:bands", None)

    edit_item(item, change)
    band = find_product(item).band("B04")
    assert (band.scale, band.offset, band.nodata) == (1e-4, offset, 0)


def test_an_item_with_copies_of_bands_gives_each_once(item):
    expected = find_product(item)
    copies = {"red-jp2": "s3://bucket/B04.jp2", "B04_60m": "B04_60m.tif", "visual": "TCI.tif"}
    edit_item(item, lambda x: x["assets"].update({k: {"href": v} for k, v in copies.items()}))
    assert find_product(item) == expected


def test_a_downloaded_band_beside_its_item_stays_local(item):
    edit(item, r'"\./', '"https://127.0.0.1/')
    (item.parent / "SCL.tif").unlink()
    assert find_product(item).band("SCL").path == "https://127.0.0.1/SCL.tif"
    product, band = product_of_band_file(item.parent / "B04.tif")
    assert (band.name, band.offset, product.mask) == ("B04", -0.1, None)


def test_another_sensors_item_keeps_its_names(tmp_path):
    bands = [{"name": x, "eo:common_name": x, "raster:scale": 0.5} for x in ("red", "nir")]
    assets = {
        "image": {"href": "https://127.0.0.1/image.tif?key=1", "bands": bands, "nodata": 7},
        "height": {"href": "s3://bucket/height.tif"},
        "clouds": {"href": "s3://bucket/clouds.tif", "roles": ["cloud"]},
        "small": {"href": "small.tif", "roles": ["overview"]},
    }
    properties = {"datetime": None, "start_datetime": "2023-08-12T23:00:00-02:00"}
    content = {"stac_version": "1.1.0", "properties": properties, "assets": assets}
    (tmp_path / "item.json").write_text(json.dumps(content))
    product = find_product(tmp_path / "item.json")
    assert (product.date, product.mask) == (DATE, None)
    assert [(x.name, x.index, x.scale, x.nodata, x.left_out_as) for x in product.bands] == [
        ("red", 1, 0.5, 7, ""),
        ("nir", 2, 0.5, 7, ""),
        ("height", None, None, None, ""),
        ("clouds", None, None, None, "a quality layer"),
    ]
    assert product.band("red").path == assets["image"]["href"]


@pytest.fixture
def server(item, monkeypatch):
    """Serves the item's folder, after answering with each of the `failures` once."""
    monkeypatch.setattr(storage, "_PAUSE_SECONDS", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            served.logins.append(self.headers["Authorization"])
            self.send_error(served.failures.pop()) if served.failures else super().do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=item.parent)) as served:
        served.failures, served.logins, served.host = [], [], f"127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()


def test_a_remote_item_is_retried_and_its_assets_lie_beside_it(item, server):
    server.failures += [503, 429]
    product = find_product(f"http://{server.host}/{item.name}")
    local = find_product(item).band("B04")
    assert product.band("B04") == replace(local, path=f"http://{server.host}/B04.tif")
    assert product.files == ()


def test_a_remote_failure_gives_the_status_and_no_credential(server):
    with pytest.raises(InputError) as raised:
        find_product(f"http://me:secret@{server.host}/absent.json?token=secret")
    assert str(raised.value) == f"cannot read http://{server.host}/absent.json: HTTP status 404"
    assert server.logins == ["Basic bWU6c2VjcmV0"]


@pytest.mark.parametrize(("sensor", "used"), [("S30", ["B04", "B11"]), ("L30", ["B04"])])
def test_hls_files_find_their_fmask(tmp_path, sensor, used):
    for code in ("B04", "B11", "Fmask", "SZA"):
        (tmp_path / f"HLS.{sensor}.T33TWM.2023225T095559.v2.0.{code}.tif").touch()
    product, band = product_of_band_file(next(tmp_path.glob("*B04.tif")))
    assert product == find_product(tmp_path)
    assert (features(product), product.date) == (used, DATE)
    assert (band.scale, band.nodata, product.mask) == (1e-4, -9999, CloudMask(("Fmask",), "fmask"))


def test_a_planet_scene_finds_its_udm2(tmp_path):
    scene = tmp_path / "20230813_095559_70_24f6_3B_AnalyticMS_SR_8b_harmonized_clip.tif"
    udm2 = tmp_path / "20230813_095559_70_24f6_3B_udm2_clip.tif"
    scene.touch()
    udm2.touch()
    product, _ = product_of_band_file(scene)
    assert product == find_product(tmp_path)
    assert (product.date, product.band("red").index, product.band("red").scale) == (DATE, 6, 1e-4)
    assert (product.mask.preset, product.band("udm2").path) == ("udm2", str(udm2))


def mutated(text, rng):
    """Cut short, or with a line dropped, repeated, contradicted or spoilt."""
    lines = text.splitlines(keepends=True)
    at = rng.randrange(len(lines))
    number = r'(?<=[> "])-?\d[\d.e-]*(?=[<",\s])'
    spoilt = re.sub(number, rng.choice(["", "NaN", "n/a", "1e999", "null", "[]"]), lines[at])
    other = re.sub(number, "12345", lines[at])
    # JSON allows a name twice, and the last one counts.
    contradicted = lines[at] + other if not text.startswith("{") else lines[at]
    line = rng.choice(["", lines[at] * 2, spoilt, contradicted, None])
    if line is None:
        return text[: rng.randrange(len(text))]
    return "".join([*lines[:at], line, *lines[at + 1 :]])


def check_mutations(metadata, count):
    def essentials(product):
        return [x for x in product.bands if not x.left_out_as], product.date, product.mask

    text, rng = metadata.read_text(), random.Random(0)
    expected, refused = essentials(find_product(metadata)), 0
    for _ in range(count):
        metadata.write_text(mutated(text, rng))
        try:
            assert essentials(find_product(metadata)) == expected
        except InputError as error:
            assert "\n" not in str(error) and len(str(error)) < 500
            refused += 1
    assert 0.1 * count < refused < 0.95 * count


@pytest.mark.parametrize("kind", ["1C", "2A", "txt", "xml", "json", "1.0.0", "1.1.0"])
def test_mutated_metadata_gives_the_right_values_or_one_line(tmp_path, kind):
    if kind in ("1C", "2A"):
        metadata = next(made.write_safe(tmp_path, GROUND, level=kind, copies=True).glob("MTD*"))
    elif kind.isalpha():
        metadata = next(made.write_landsat(tmp_path, LANDSAT_GROUND, forms=[kind]).glob("*MTL*"))
    else:
        metadata = made.write_stac_item(tmp_path, VISIBLE, kind)
    check_mutations(metadata, 400)


@needs_shared_data
@pytest.mark.parametrize(
    ("prefix", "wanted", "date"),
    [("LC08", "1234567", "2019-12-01"), ("LE07", "123457", "2021-03-31")],
)
def test_real_landsat_by_hand(prefix, wanted, date):
    folder = next(REAL.glob(f"{prefix}*"))
    for source in [folder, *folder.glob("*_MTL.*"), *folder.glob("*SR_stac.json")]:
        product = find_product(source)
        assert features(product) == [f"SR_B{number}" for number in wanted]
        assert (str(product.date), product.mask.preset) == (date, "qa_pixel")
        for number in wanted:
            with rasterio.open(folder / f"{folder.name}_SR_B{number}.TIF") as file:
                by_hand = (file.read(1, masked=True) * 0.0000275 - 0.2).filled(np.nan)
            band = product.band(f"SR_B{number}")
            assert Path(band.path).parent.samefile(folder)
            np.testing.assert_allclose(physical(band), by_hand)
    kelvin = physical(product_of_band_file(next(folder.glob("*ST_B*")))[1])
    assert 250 < np.nanmedian(kelvin) < 310


@needs_shared_data
def test_real_l1c_zip_by_hand():
    archive = next(REAL.glob("*MSIL1C*.zip"))
    product = find_product(archive)
    assert (features(product), str(product.date)) == (list(GROUND), "2021-07-13")
    assert {(x.scale, x.offset, x.nodata) for x in product.bands} == {(1e-4, 0, 0)}
    assert product.mask.polygons[0][0][:2] == ((519180, 8880640), (519540, 8880640))
    with rasterio.open(archive) as file:
        subdatasets = file.subdatasets[:3]
    for name in subdatasets:
        with rasterio.open(name) as file:
            gdal_names = [file.tags(index)["BANDNAME"] for index in file.indexes]
        assert [x.replace("B0", "B") for x in features(find_product(name))] == gdal_names


@needs_shared_data
@pytest.mark.parametrize(("baseline", "date"), [("N0400", "2022-04-13"), ("N0509", "2023-08-21")])
def test_real_l2a_metadata_by_hand(tmp_path, baseline, date):
    text = next(REAL.glob(f"metadata_only/*{baseline}*/MTD_MSIL2A.xml")).read_text()
    (tmp_path / "MTD_MSIL2A.xml").write_text(text)
    with pytest.raises(InputError, match=r"lacks T\w+_B01_60m.jp2"):
        find_product(tmp_path)
    for image in re.findall("<IMAGE_FILE>(.*)<", text):
        (tmp_path / image).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{image}.jp2").touch()
    product = find_product(tmp_path)
    assert (features(product), str(product.date)) == (L2A_CODES, date)
    for code in L2A_CODES:
        band = product.band(code)
        assert band.path.endswith(f"_{code}_{made.SENTINEL2_METRES[code]}m.jp2")
        assert 3500 * band.scale + band.offset == pytest.approx((3500 - 1000) / 10000)
    check_mutations(tmp_path / "MTD_MSIL2A.xml", 60)


@needs_shared_data
def test_real_earth_search_item_by_hand():
    product = find_product(REAL / "S2B_33TWM_20230813_0_L2A")
    assert (features(product), product.date, product.mask.preset) == (list(VISIBLE), DATE, "scl")
    # The median stored value is 260, so the declared offset would make most reflectances negative.
    assert np.nanmedian(physical(product.band("B04"))) == pytest.approx(0.026, abs=1e-4)


@needs_shared_data
def test_real_hls_name_agrees_with_its_tags():
    product, band = product_of_band_file(next(REAL.glob("hls/*Fmask.tif")))
    with rasterio.open(band.path) as file:
        assert file.tags()["SENSING_TIME"].startswith(str(product.date))
