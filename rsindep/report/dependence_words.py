"""What a test found, as sentences. None claims more than the intervals support."""

from collections import Counter

from rsindep.phrases import counted
from rsindep.report.pair_rows import NO_INFORMATION, PairRows, Row, strength
from rsindep.report.summary import VERDICTS, is_missing, listed, number, percent

_NAMED = 4  # sets or pairs in one sentence; more would bury the next
_LINKS_NAMED = 12  # all the links of a dozen bands in a chain
_MOSTLY_MISSED = 0.5  # of a pair's information, which the word "most" needs


def findings(part: PairRows, facts: Row) -> list[str]:
    rows = part.by_strength()
    sentences = [*counts(rows, facts["alpha"]), *_links(rows), *_strongest(rows), *_missed(rows)]
    sentences += _scales(rows, facts["alpha"])
    sentences += _sets("Strongly dependent, so largely redundant", part.sets("groups"), True)
    apart = [found for found in part.sets("unrelated_sets") if not found["dependent"]]
    sentences += _sets("No dependence found, in pairs or jointly", apart, False)
    hidden = [found for found in part.sets("unrelated_sets") if found["dependent"]]
    sentences += _sets("Dependent jointly, though in no pair", hidden, True)
    if facts["estimator"] == "exact" and (isolated := max(row["isolated"] for row in rows)):
        sentences.append(f"Up to {counted(isolated, 'pixel')} a pair had no neighbour in range.")
    return sentences + joint(part)


def conditions(rows: list[Row], facts: Row) -> list[str]:
    if not (given := facts.get("given")):
        return []
    if "direct" in rows[0] and given == facts["bands"]:
        return ["Each pair is tested given all the other bands."]
    return [f"Each pair is tested given {listed(given)}, and its figures are of what is left."]


def counts(rows: list[Row], alpha: float, noun: str = "pair") -> list[str]:
    tally = Counter(row["dependent"] for row in rows)
    total, sentences = len(rows), []

    def some(count: int) -> str:
        if count == total:
            return {1: f"the {noun}", 2: f"both {noun}s"}.get(total, f"all {total:,} {noun}s")
        return f"{count:,} of {total:,} {noun}s"

    def any_of(count: int) -> str:
        return f"any of the {total:,} {noun}s" if count == total > 1 else some(count)

    if tally[True]:
        sentences.append(f"Dependence found in {some(tally[True])} (alpha {alpha:g}).")
        kept = sum(row["p_adjusted"] <= alpha for row in rows)
        if kept < tally[True]:
            holding = f"{kept:,}" if kept else "none"
            sentences.append(f"After adjusting for false discoveries, it holds in {holding}.")
    if tally[False]:
        sentences.append(f"No dependence found in {any_of(tally[False])}.")
    reasons = Counter(row["reason"] for row in rows if row["dependent"] is None)
    return sentences + [f"No verdict on {any_of(n)}: {reason}." for reason, n in reasons.items()]


def joint(part: PairRows) -> list[str]:
    sentences = []
    for test in part.sets("joint"):
        why = test["reason"] or f"p = {test['p_value']:.2g}"
        verdict = f"{VERDICTS[test['dependent']]} ({why})"
        if test["rho1"] is not None:
            information = number(test["mutual_information"], 2)
            verdict += f"; rho1 {number(test['rho1'])}, MI {information} nats"
        sentences.append(f"All {len(test['bands'])} bands jointly: {verdict}.")
    return sentences


def differences(parts: list[PairRows]) -> list[str]:
    """The pairs whose intervals in two classes, or on two dates, lie clear of each other."""
    by_pair: dict[tuple[str, ...], list[tuple[str, Row]]] = {}
    for part in parts:
        for row in (row for row in part.rows if not is_missing(row["mutual_information_low"])):
            by_pair.setdefault(tuple(row["bands"]), []).append((part.label, row))
    gaps = []
    for bands, found in by_pair.items():
        top, strongest = max(found, key=lambda x: x[1]["mutual_information_low"])
        below = {
            x: strongest["mutual_information_low"] - row["mutual_information_high"]
            for x, row in found
        }
        if weaker := [label for label, gap in below.items() if gap > 0]:
            words = f"{listed(bands)} share more in {top} than in {listed(weaker, 3)}."
            gaps.append((max(below.values()), words))
    if by_pair and not gaps:
        return ["No two of these differ in strength by more than their intervals."]
    sentences = [words for _, words in sorted(gaps, reverse=True)]
    if (more := len(sentences) - _NAMED) > 0:
        sentences[_NAMED:] = [f"The strength differs in {counted(more, 'more pair')}."]
    return sentences


def mostly_missed(rows: list[Row]) -> list[Row]:
    """The dependent pairs that a correlation would mostly miss, from the most information."""
    missed = [x for x in rows if x["dependent"] and x["beyond_correlation"] >= _MOSTLY_MISSED]
    return sorted(missed, key=lambda row: -row["beyond_correlation"] * strength(row))


def interval(row: Row, between: str = " to ") -> str:
    low, high = row["mutual_information_low"], row["mutual_information_high"]
    if is_missing(high):
        return "-" if is_missing(low) else f">{number(low, 2)}"
    return f"{number(low, 2)}{between}{number(high, 2)}"


def _links(rows: list[Row]) -> list[str]:
    if "direct" not in rows[0] or all(row["dependent"] is None for row in rows):
        return []
    links = [listed(row["bands"]) for row in rows if row["direct"]]
    if not links:
        return ["No direct link found."]
    if len(links) > _LINKS_NAMED:
        links[_LINKS_NAMED:] = [f"{len(links) - _LINKS_NAMED:,} more"]
    return [f"Direct links, from the strongest: {'; '.join(links)}."]


def _strongest(rows: list[Row]) -> list[str]:
    shown = [
        row
        for row in rows
        if row["dependent"] and not row["mutual_information_low"] < NO_INFORMATION
    ]
    if len(rows) == 1 or not shown or strength(shown[0]) < 0:
        return []
    first, size = shown[0], f"{number(strength(shown[0]), 2)} nats"
    if not is_missing(first["mutual_information_low"]):
        size += f"; {interval(first)}"
    rivals = sum(
        row["mutual_information_high"] > first["mutual_information_low"] for row in shown[1:]
    )
    doubt = f", though the interval overlaps {counted(rivals, 'other')}" if rivals else ""
    lead = "Strongest" if first is rows[0] else "Strongest that is clearly above 0"
    return [f"{lead}: {listed(first['bands'])} ({size}){doubt}."]


def _missed(rows: list[Row]) -> list[str]:
    if not (missed := mostly_missed(rows)):
        return []
    most = missed[0]
    example = f"{listed(most['bands'])} (at least {percent(most['beyond_correlation'], 0)})"
    where = f"in {len(missed):,} pairs, such as" if missed[1:] else "of"
    return [f"A correlation would miss most of the dependence {where} {example}."]


def _scales(rows: list[Row], alpha: float) -> list[str]:
    """For the pairs that depend on each other at some scales only, by p and by the interval."""
    sentences = []
    for row in (row for row in rows if "scales" in row):
        decided = [octave for octave in row["scales"] if not is_missing(octave["p_value"])]
        found = [str(octave["scale"]) for octave in decided if octave["p_value"] <= alpha]
        is_shown = any(octave["mutual_information_low"] >= NO_INFORMATION for octave in decided)
        if is_shown and 0 < len(found) < len(decided):
            scales = "scales" if found[1:] else "a scale"
            sentences.append(
                f"{listed(row['bands'])}: found at {scales} of {listed(found, 8)} px only."
            )
    return sentences[:_NAMED]


def _sets(lead: str, sets: list[Row], expected: bool) -> list[str]:
    named = [
        listed(found["bands"], 4)
        + ("" if found["dependent"] is expected else " (not confirmed jointly)")
        for found in sorted(sets, key=lambda found: -len(found["bands"]))[:_NAMED]
    ]
    if len(sets) > _NAMED:
        named.append(counted(len(sets) - _NAMED, "more set"))
    return [f"{lead}: {'; '.join(named)}."] if named else []
