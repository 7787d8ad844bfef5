"""The tables that describe the patients: the groups' sizes, and a paper's Table 1."""

from collections.abc import Iterator, Sequence

from equiprog.data.groups import EVERYONE, Group, by_attribute
from equiprog.disclosure.predictors import PredictorCell, PredictorLine
from equiprog.disclosure.results import DisclosedResults
from equiprog.report.html_tables import WITHHELD, Entry, Row, Table
from equiprog.report.metric_tables import group_row
from equiprog.report.terms import terms_of
from equiprog.report.words import Labels, capitalised, column_name, group_label, percent, value_name, whole


def incidence_title(disclosed: DisclosedResults) -> str:
    return "Aalen-Johansen" if disclosed.cohort.manifest.competing_events else "Kaplan-Meier"


def composition(disclosed: DisclosedResults) -> Table:
    terms, outcome, rows = terms_of(disclosed), disclosed.study.outcome, []
    rates = {"rate": "Weighted rate" if outcome.weighted or disclosed.study.weight else "Rate"}
    rates |= {"incidence": incidence_title(disclosed)} if outcome.time else {}
    rates |= {"left_out": "Left out for no outcome"} if disclosed.cohort.manifest.attrition[0].left_out else {}
    for cell in disclosed.composition.cells.values():
        entries = [Entry(whole(cell.n)), Entry(percent(cell.values["share"], 1)), Entry(whole(cell.events))]
        entries += [Entry(percent(cell.values[name], int(name != "left_out"))) for name in rates]
        rows.append(group_row(disclosed, cell, [] if cell.hidden else entries))
    return Table([capitalised(terms.rows), "Share", capitalised(terms.cases), *rates.values()], rows)


def table_one(disclosed: DisclosedResults) -> Iterator[tuple[str, Table]]:
    """For each attribute, with a column for everyone and for each of its groups."""
    found, labels = disclosed.predictors, disclosed.labels
    tables = by_attribute(found.patients) or {"": []}
    for attribute, members in tables.items() if found.lines else ():
        groups = [EVERYONE, *members]
        sizes = [Entry(whole(size)) if (size := found.patients[group]) else WITHHELD for group in groups]
        rows = [Row("Patients", sizes, reference=True), *(_row(line, groups, labels) for line in found.lines)]
        columns = ["Everyone", *(group_label(group, labels) for group in members)]
        yield column_name(attribute, labels), Table(columns, rows)


def _row(line: PredictorLine, groups: Sequence[Group], labels: Labels) -> Row:
    level = "missing" if line.level is None else value_name(line.predictor, line.level, labels)
    label = ": ".join(filter(None, [column_name(line.predictor, labels), level]))
    return Row(label, [_entry(line.by_group[group]) for group in groups])


def _entry(cell: PredictorCell) -> Entry:
    if cell.quartiles:
        low, median, high = (f"{float(f'{value:.3g}'):,.12g}".replace("-", "−") for value in cell.quartiles)
        return Entry(median, doubt=f"{low} to {high}")
    return WITHHELD if cell.patients is None else Entry(whole(cell.patients), doubt=percent(cell.share))
