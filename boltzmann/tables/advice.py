"""Refuse columns that cannot be read, and offer only options that leave a table worth modelling."""

from boltzmann.structure.categorical import MOST_LEVELS
from boltzmann.support.reliability import warn
from boltzmann.support.wording import listed, quoted
from boltzmann.tables.cells import Cells
from boltzmann.tables.coding import Column, allowed_pairs
from boltzmann.tables.options import Options, Told
from boltzmann.tables.spelling import Spelling, Value

# Dropping is advised if it keeps this many columns that vary, or as many as it drops.
_ENOUGH_COLUMNS = 3
_MOST_LISTED = 30


def require_binary(columns: list[Column], cells: Cells, options: Options) -> None:
    """Raise unless every column has one clear coding."""
    faults = [column for column in columns if not column.pairs]
    sound = [column for column in columns if column.pairs]
    if ticked := _ticked(columns, options):
        question = _ticks_or_gaps(ticked, list(set(sound) - set(ticked)), options.told)
        if not all(column.pairs and column.pairs[0] in column.told for column in ticked):
            raise ValueError(question)
        if not faults:  # A few rows that are to be filled in can well lack an off.
            warn(f"{question} The stored coding reads it as missing.", stacklevel=5)
    if faults:
        raise ValueError(_not_binary(faults, sound, cells, options.told))
    for column in columns:
        one = column.spelled.get(1)
        if one in ("1,000", "1.000") and column.spelled.get(0) == "0" and not column.told:
            raise ValueError(
                f"In the column {column.label!r}, {one!r} beside '0' could be one or a thousand. "
                f"Pass on={one!r}, off='0' if it means on, or else recode it."
            )


def _ticked(columns: list[Column], options: Options) -> list[Column]:
    """Find columns of one value and blanks, whose off neither the table nor an option names."""
    shown = {None} | {value for column in columns if column.pairs for value in column.spelled}
    paired = {value for column in columns if len(column.spelled) == 2 for value in column.spelled}

    def is_open(column: Column) -> bool:
        if len(column.spelled) != 1 or all(column.texts) or column.spelled.keys() <= paired:
            return False
        if not column.pairs:  # Under a stored coding, an unknown value is a fault and not a tick.
            return bool(options.told) or not column.told
        is_settled = column.pairs[0] in options.told or "" in options.missing
        return not is_settled and shown.isdisjoint(off for _, off in column.pairs)

    return list(filter(is_open, columns))


def _ticks_or_gaps(ticked: list[Column], sound: list[Column], told: Told) -> str:
    """Ask what the blanks mean in columns that never say off."""
    ticks = {value: text for column in ticked for value, text in column.spelled.items()}
    standard = {on for on, _ in allowed_pairs(told)}
    as_off = _as_options(told, [(tick, "") for tick in ticks.values()])
    as_missing, drop = "missing=['']", ""
    if unusual := [(tick, "0") for value, tick in ticks.items() if value not in standard]:
        as_missing = f"{_as_options(told, unusual)}, {as_missing}"
        drop = _or_drop(ticked, sound)  # it may be a column of remarks
    return (
        f"{_subject(ticked)} only {listed(list(ticks.values()), 4)} and blanks, so a blank could "
        f"mean off or missing. Pass {as_off} if it means off, or {as_missing} if it means "
        f"missing{drop}."
    )


def _not_binary(faults: list[Column], sound: list[Column], cells: Cells, told: Told) -> str:
    """Show a value that keeps a column from being binary, and what to do about it."""
    coded, other = _other_coding(faults, sound, told) or (None, None)
    column = coded or next((fault for fault in faults if len(fault.spelled) > 2), faults[0])
    texts, holder = column.spelled, "it" if len(faults) == 1 else quoted(column.label)
    nearest = max(allowed_pairs(column.told), key=lambda pair: len(texts.keys() & set(pair)))
    stray, *more = (value for value in texts if value not in nearest)
    place = f"{cells.row_word} {cells.row_numbers[column.holds(stray).argmax()]}"
    fault = f"{holder} has {quoted(texts[stray])} in {place}"
    if others := [text for value, text in texts.items() if value != stray]:
        fault += f", beside {listed(others, 4)}"
    if column.told:
        given = " or ".join(f"{on!r}/{off!r}" for on, off in column.told.values())
        fault += f", and a column can use only one coding, such as {given}"
    cure, drop = "Recode the values", _or_drop(faults, sound)
    if other:
        cure = f"If that is a coding, say which is on, as in {_as_options(told, [other])}"
    elif not more and texts.keys() >= set(nearest) - {None}:
        cure = f"Correct the value, or pass missing=[{quoted(texts[stray])}] if it marks a gap"
    elif not drop:
        cure += ": cut numbers at a threshold"
    levels = " If the values are categories, pass categorical=True."
    is_offered = not (other or column.told) and 2 < len(texts) <= MOST_LEVELS
    return f"{_subject(faults)} not binary: {fault}.{levels * is_offered} {cure}{drop}."


def _other_coding(
    faults: list[Column], sound: list[Column], told: Told
) -> tuple[Column, Spelling] | None:
    """Find the pair that most faulty columns use, and one of them, if it spoils no sound column."""
    users: dict[frozenset[Value], list[Column]] = {}
    for column in faults:
        values = column.spelled.keys()
        # A third value may be a mark for gaps, which the next message deals with.
        if len(values) in (2, 3) and not any(values >= set(pair) for pair in allowed_pairs(told)):
            commonest = sorted(values, key=lambda value: -column.holds(value).sum())[:2]
            users.setdefault(frozenset(commonest), []).append(column)
    # The options on and off would put a stored coding out of use.
    if not users or (faults[0].told and not told):
        return None
    pair, (column, *more) = max(users.items(), key=lambda item: len(item[1]))
    off, on = sorted(pair, key=lambda value: (isinstance(value, str), value))
    pairs = allowed_pairs([*told, (on, off)])
    spoils = any(not any(each.spelled.keys() <= set(p) for p in pairs) for each in sound)
    if spoils or any(pair & set(each) for each in told) or (not more and len(column.spelled) > 2):
        return None
    return column, (column.spelled[on], column.spelled[off])


def _or_drop(columns: list[Column], sound: list[Column]) -> str:
    """Offer to drop columns, if enough would be left."""
    varying = [len(each.spelled) > 1 or each.pairs[0][1] is None for each in sound]
    if sum(varying) < min(len(columns), _ENOUGH_COLUMNS):
        return ""
    labels = [column.label for column in columns]
    shown = f"{listed(labels[:3])}, ..." if labels[_MOST_LISTED:] else listed(labels, _MOST_LISTED)
    return f", or leave {'it' if len(labels) == 1 else 'them'} out with drop=[{shown}]"


def _subject(columns: list[Column]) -> str:
    labels = listed([column.label for column in columns])
    return f"The column {labels} is" if len(columns) == 1 else f"The columns {labels} are"


def _as_options(told: Told, further: list[Spelling]) -> str:
    on, off = map(list, zip(*told.values(), *further, strict=True))
    return f"on={on[0]!r}, off={off[0]!r}" if len(on) == 1 else f"on={on!r}, off={off!r}"
