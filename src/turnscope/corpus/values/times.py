"""Times, however they are spelled. One without a zone is taken as UTC."""

import polars as pl

from turnscope.corpus.notes import Notes
from turnscope.corpus.options import DATE_ORDERS

TIME = pl.Datetime("us", "UTC")
# In place of an order, SURVEY has dates noted by the one they show, and all of them under EITHER.
SURVEY, EITHER = "survey", "either"

_ISO = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d")
_MISSING = ["", "NaN", "nan", "NaT", "NULL", "null", "None", "NA", "N/A", "#N/A", "\\N"]
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = (
    r"[\st,_]+(?:at )?(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,](?<fraction>\d+))?)?"
    r"\s*(?:(?<half>[ap])\.?m\.?)?\s*(?:z|utc|gmt)?\s*(?<zone>[+-]\d\d(?::?\d\d)?)?(?: \(.*\))?"
)
_CLOCK_WITH_UNITS = r" ?@(\d\d)h ?(\d\d)m ?(\d\d)s.*"  # SillyTavern's
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+"
_YEAR, _DAY = r"(?<year>\d{4}|\d\d)", r"(?<day>\d\d?)(?:st|nd|rd|th)?"
_NAMED = rf"(?<month>{'|'.join(_MONTHS)})[a-z]*"
_PLAIN_DATES = (
    r"^(?<year>\d{4})[-/.年] ?(?<month>\d\d?)[-/.月] ?(?<day>\d\d?)日?$",
    r"^(?<year>(?:19|20)\d\d)(?<month>\d\d)(?<day>\d\d)$",
    rf"^(?<day>\d\d?)\. ?(?<month>\d\d?)\. ?{_YEAR}$",  # with dots, the day comes first
    rf"^{_DAY}\W*{_NAMED}\W*{_YEAR}$",
    rf"^{_NAMED}\W+{_DAY}\W+{_YEAR}$",
)
_EITHER_WAY = rf"^(?<first>\d\d?)[-/](?<second>\d\d?)[-/]{_YEAR}$"
_EXCEL_DAYS, _EXCEL_EPOCH = (30_000, 60_000), 25_569  # 1982 to 2064; 1970


def read_times(values: pl.Series, notes: Notes, dates: str | None) -> pl.Series:
    """`dates` settles 01/02/2024. Without it, that counts as missing."""
    text = values.cast(pl.String).str.strip_chars().replace(_MISSING, None).alias("text")
    times = _from_numbers(text) if text.cast(pl.Float64, strict=False).count() else None
    if times is None or times.count() < text.count():
        iso = _from_iso(text.str.replace(" ", "T").str.replace("Z$", "+00:00"))
        times = iso if times is None else times.fill_null(iso)
    if times.count() < text.count():
        spelled, ambiguous = _respell(text.set(times.is_not_null(), None), dates, notes)
        times = times.fill_null(_from_iso(spelled))
        notes["day_or_month", ""] += ambiguous
        notes["time", ""] += text.count() - times.count() - ambiguous
    return times.alias("time")


def _from_iso(text: pl.Series) -> pl.Series:
    times = pl.repeat(None, len(text), dtype=TIME, eager=True)
    text = text.set(~text.str.contains(r"^\d{4}-").fill_null(False), None)  # 01-02-24 is not year 1
    for form in _ISO:
        if times.count() < text.count():
            read = text.str.to_datetime(form, time_unit="us", time_zone="UTC", strict=False)
            times = times.fill_null(read)
    return times


def _from_numbers(text: pl.Series) -> pl.Series:
    """Epoch time in any unit, or the days by which a spreadsheet counts."""
    numbers = text.cast(pl.Float64, strict=False)
    number = pl.lit(numbers.set(text.str.contains(r"^(?:19|20)\d{6}$").fill_null(False), None))
    if numbers.is_between(*_EXCEL_DAYS).all():
        number = ((number - _EXCEL_EPOCH) * 86_400).round(3)
    # Dates from 1973 to 5138 fall in a range of their own for each unit.
    micros = (
        pl.when(number < 1e11)
        .then(number * 1e6)
        .when(number < 1e14)
        .then(number * 1e3)
        .when(number < 1e17)
        .then(number)
        .when(number < 1e20)
        .then(number / 1e3)
    )
    whole = pl.when(number >= 0).then(micros).round().cast(pl.Int64, strict=False)
    return pl.select(whole.cast(TIME)).to_series()


def _respell(text: pl.Series, dates: str | None, notes: Notes) -> tuple[pl.Series, int]:
    """Other spellings as ISO 8601, and how many could be read in two ways."""
    text = text.str.to_lowercase().str.replace(_CLOCK_WITH_UNITS, " ${1}:${2}:${3}")
    date = text.str.replace(_CLOCK, " ").str.replace(_WEEKDAY, "").str.strip_chars()
    either = date.str.extract_groups(_EITHER_WAY).struct.unnest()
    first, second = (
        either["first"].cast(pl.Int8, strict=False),
        either["second"].cast(pl.Int8, strict=False),
    )
    if dates == SURVEY:
        dates = None
        shows = (first > 12) & (second <= 12), (first <= 12) & (second > 12), first.is_not_null()
        for order, mask in zip((*DATE_ORDERS, EITHER), shows, strict=True):
            notes[SURVEY, order] += int(mask.sum())
    plain = (first > 12) | (second > 12) | (first == second)
    day_first = pl.lit(dates == "day-first") if dates else pl.when(plain).then(first >= second)
    readings = [date.str.extract_groups(form).struct.unnest() for form in _PLAIN_DATES]
    readings.append(
        either.select(
            "year",
            day=pl.when(day_first).then("first").when(~day_first).then("second"),
            month=pl.when(day_first).then("second").otherwise("first"),
        )
    )
    parts = (
        text.str.extract_groups(_CLOCK)
        .struct.unnest()
        .with_columns(
            pl.coalesce(reading[name] for reading in readings).alias(name)
            for name in ("year", "month", "day")
        )
    )
    return parts.select(_iso()).to_series(), 0 if dates else int((~plain).sum())


def _iso() -> pl.Expr:
    year, hour, half = pl.col("year"), pl.col("hour").cast(pl.Int8, strict=False), pl.col("half")
    month = pl.col("month").replace({name: str(n) for n, name in enumerate(_MONTHS, 1)})
    hour = (
        pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    )
    year = pl.when(year.str.len_chars() == 2).then("20" + year).otherwise(year)
    date = pl.concat_str(year, month.str.zfill(2), pl.col("day").str.zfill(2), separator="-")
    hour = hour.fill_null(0).cast(pl.String).str.zfill(2)
    clock = pl.concat_str(hour, pl.col("minute", "second").fill_null("00"), separator=":")
    fraction, zone = pl.col("fraction").fill_null("0"), pl.col("zone").fill_null("+00:00")
    return date + "T" + clock + "." + fraction + zone
