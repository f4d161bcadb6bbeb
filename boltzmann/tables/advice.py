"""Say why columns cannot be read, and offer only options that leave a table worth modelling."""

from collections import Counter
from collections.abc import Sequence

from boltzmann.support.wording import listed, quoted
from boltzmann.tables.cells import Cells
from boltzmann.tables.columns import Column
from boltzmann.tables.pairs import Spelling, allowed_pairs, pair_of

# Dropping is advised if it keeps this many columns that vary, or as many as it drops.
_ENOUGH_COLUMNS = 3
_MOST_LISTED, _MOST_COUNTED = 30, 100


def ticks_or_gaps(ticked: list[Column], sound: list[Column], told: tuple[Spelling, ...]) -> str:
    """Ask what the blanks mean in columns that never say off."""
    ticks = {value: text for column in ticked for value, text in column.spelled.items()}
    standard = {on for on, _ in allowed_pairs(told)}
    as_off = _options([*told, *((tick, "") for tick in ticks.values())])
    as_missing, drop = "missing=['']", ""
    if unusual := [(tick, "0") for value, tick in ticks.items() if value not in standard]:
        as_missing = f"{_options([*told, *unusual])}, {as_missing}"
        drop = _or_drop(ticked, sound)  # it may be a column of remarks
    return (
        f"{_subject(ticked)} only {listed(list(ticks.values()), 4)} and blanks, so a blank "
        f"could mean off or missing. Pass {as_off} if it means off, or {as_missing} if it means "
        f"missing{drop}."
    )


def not_binary(cells: Cells, columns: list[Column], told: tuple[Spelling, ...]) -> str:
    """Name the columns that are not binary, and the options that would cure them."""
    faults = [column for column in columns if not column.pairs]
    sound = [column for column in columns if column.pairs]
    drop = _or_drop(faults, sound)
    # The options on and off would put a stored coding out of use.
    if (told or not faults[0].told) and (found := _shared_coding(faults, sound, told)):
        (on, off), coded = found
        mostly = "mostly " if any(len(column.spelled) > 2 for column in coded) else ""
        return (
            f"{_subject(coded)} {mostly}coded {quoted(off)} and {quoted(on)}. Say which is on, "
            f"as in {_options([*told, (on, off)])}{drop if len(coded) == len(faults) else ''}."
        )

    column = next((fault for fault in faults if len(fault.spelled) > 2), faults[0])
    texts, holder = column.spelled, "it" if len(faults) == 1 else quoted(column.label)
    nearest = max(allowed_pairs(column.told), key=lambda pair: len(texts.keys() & set(pair)))
    stray, *more = (value for value in texts if value not in nearest)
    others = [text for value, text in texts.items() if value != stray]
    place = f"{cells.row_word} {cells.row_numbers[column.holds(stray).argmax()]}"
    fault = f"{holder} has {quoted(texts[stray])} in {place}"
    fault += f", beside {listed(others, 4)}" if others else ""
    if column.told:
        fault += f", and the coding is {' or '.join(f'{a!r}/{b!r}' for a, b in column.told)}"
    if texts.keys() <= {value for spelling in told for value in pair_of(spelling)}:
        cure = "A column can use only one coding, so recode it"
    elif not more and texts.keys() >= set(nearest) - {None}:
        cure = f"Correct the value, or pass missing=[{quoted(texts[stray])}] if it marks a gap"
    elif drop:
        cure = "Recode the values"
    else:
        cure = (
            "Each unit needs a column of two values, so recode the table: cut numbers at a "
            "threshold, and give each category its own column, as pandas.get_dummies does"
        )
    return f"{_subject(faults)} not binary: {fault}. {cure}{drop}."


def _shared_coding(
    faults: list[Column], sound: list[Column], told: tuple[Spelling, ...]
) -> tuple[Spelling, list[Column]] | None:
    """Find a pair that most faulty columns use, and that would spoil no sound column."""
    known = [set(pair) for pair in allowed_pairs(told)]
    commonest = Counter(
        frozenset(sorted(column.spelled, key=lambda value: -column.holds(value).sum())[:2])
        for column in faults[:_MOST_COUNTED]
        if len(column.spelled) in (2, 3) and not any(map(set(column.spelled).issuperset, known))
    )
    texts = {value: text for column in faults for value, text in column.spelled.items()}
    if not commonest and len(texts) != 2:
        return None
    pair = commonest.most_common(1)[0][0] if commonest else frozenset(texts)
    low, high = sorted(pair, key=lambda value: (isinstance(value, str), value))
    # A third value may be a mark for gaps, which the next message deals with.
    coded = [
        column
        for column in faults
        if column.spelled.keys() <= pair or (len(column.spelled) == 3 and pair < {*column.spelled})
    ]
    is_usual = texts.keys() == pair or (len(coded) > 1 and 2 * len(coded) > len(faults))
    is_new = pair.isdisjoint(value for each in told for value in pair_of(each))
    pairs = allowed_pairs((*told, spelling := (texts[high], texts[low])))
    spoils = any(not any(map(set(column.spelled).issubset, pairs)) for column in sound)
    return (spelling, coded) if is_usual and is_new and not spoils else None


def _or_drop(columns: list[Column], sound: list[Column]) -> str:
    """Offer to drop columns, if enough would be left."""
    varying = [len(each.spelled) > 1 or any(not off for _, off in each.told) for each in sound]
    if sum(varying) < min(len(columns), _ENOUGH_COLUMNS):
        return ""
    labels = [column.label for column in columns]
    shown = listed(labels, _MOST_LISTED)
    shown = shown if len(labels) <= _MOST_LISTED else f"{listed(labels[:3])}, ..."
    return f", or leave {'it' if len(labels) == 1 else 'them'} out with drop=[{shown}]"


def _subject(columns: Sequence[Column]) -> str:
    labels = listed([column.label for column in columns])
    return f"The column {labels} is" if len(columns) == 1 else f"The columns {labels} are"


def _options(spellings: Sequence[Spelling]) -> str:
    on, off = map(list, zip(*spellings, strict=True))
    return f"on={on[0]!r}, off={off[0]!r}" if len(on) == 1 else f"on={on!r}, off={off!r}"
