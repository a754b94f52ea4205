"""`quadrat plots`: the grid of a field trial."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import quadrat
from quadrat.cli import options
from quadrat.errors import QuadratError

# So that corners may follow --corners unquoted, and be negative.
CONTEXT = {"ignore_unknown_options": True}


def plots(
    mosaic: Annotated[Path, Argument(help="A GeoTIFF of the trial.")],
    corners: Annotated[
        list[str],
        Option(
            metavar='"X,Y X,Y X,Y X,Y"',
            help="Map coordinates, degrees or pixels, or a layer of four points. "
            "Start at plot 1, go along its range to the last row, and on round the trial.",
        ),
    ],
    rows: Annotated[int, Option(help="The plots side by side, from the first corner to the second.")],
    ranges: Annotated[int, Option(help="The plots end to end, from the second corner to the third.")],
    output: Annotated[Path, Option("--output", "-o", help="The .gpkg or .geojson file to write.")],
    more_corners: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
    buffer: Annotated[
        str, Option(metavar="METRES", help="To take off every edge of a plot; or SIDES,ENDS.")
    ] = "0",
    serpentine: Annotated[bool, Option(help="Number every other range backwards.")] = True,
    field_book: Annotated[
        Path | None, Option(help="A table to join, by its range and row or else by its plot.")
    ] = None,
    corners_in: Annotated[
        str | None, Option(help="map, lonlat, latlon or pixels. By default, whichever lies on the mosaic.")
    ] = None,
    columns: options.Columns = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Make the grid of a field trial's plots, for 'predict --polygons'."""
    if unknown := [word for word in more_corners or [] if word.startswith("--")]:
        raise QuadratError(f"There is no option {unknown[0]}. See 'quadrat plots --help'.")
    try:
        metres = [float(part) for part in buffer.split(",")]
    except ValueError:
        raise QuadratError(f"--buffer takes metres, such as 0.1 or 0.1,0.5, and not '{buffer}'.") from None
    quadrat.plots(
        mosaic,
        " ".join([*corners, *(more_corners or [])]),
        rows,
        ranges,
        buffer=metres,
        serpentine=serpentine,
        field_book=field_book,
        corners_in=corners_in,
        columns=options.parse_columns(columns),
        output=output,
        overwrite=overwrite,
    )
