"""After how many steps a series tends to repeat."""

import numpy as np

from .calendars import ONE_SECOND
from .timeline import Timeline

DAY_SECONDS = 86_400
LONGEST_SEASON = 1440  # steps, as of minutes in a day


def season_of(line: Timeline) -> int | None:
    """The steps in a day, or else in a week or in a year. Numbers and whole years have none."""
    if line.times.dtype.kind != "M":
        return None
    coming = line.calendar.later(line.wall[:1], 1)[0]
    step = (line.calendar.later(coming, 1)[0, 0] - coming[0]) / ONE_SECOND
    count = LONGEST_SEASON + 2 if step < DAY_SECONDS else 60
    coming = line.calendar.later(line.wall[:1], count)[0]
    seconds = (coming[1:] - coming[0]) / ONE_SECOND
    # A year's last month may end a few days late.
    spans = (DAY_SECONDS, 7 * DAY_SECONDS, 370 * DAY_SECONDS, 3600, 60)
    counts = (int(np.sum(seconds <= span)) for span in spans)
    return next((own for own in counts if 1 < own < len(seconds)), None)
