"""Every check, over one file's records."""

from yieldledger.quality.copies import copied_runs
from yieldledger.quality.finding import GRAVITY, Finding
from yieldledger.quality.impossible import contradictions, impossible_values
from yieldledger.quality.lookalikes import lookalikes, namesakes, stray_years
from yieldledger.quality.series import series_of
from yieldledger.quality.slips import factor_of_ten
from yieldledger.quality.totals import totals
from yieldledger.records.table import Table


def findings(table: Table, earlier: Table | None = None) -> list[Finding]:
    """Judge a file's records, with the dataset's earlier ones as context; the gravest first."""
    names = {**(earlier.names if earlier else {}), **table.names}
    series = series_of(table, earlier)
    # Small areas and harvests, once rounded, match by chance; yields seldom do.
    harvests = [one for one in series if one.is_harvest]
    compared = [one for one in harvests if one.measures == "yield"] or harvests
    found = [
        *impossible_values(table),
        *contradictions(table),
        *(finding for one in series for finding in factor_of_ten(one, names)),
        *stray_years(table, earlier),
        *lookalikes(table, earlier, names),
        *namesakes(table, earlier),
        *totals(table.names, names, series),
        *(finding for one in compared for finding in copied_runs(one, names)),
    ]
    return sorted(found, key=_order)


def _order(finding: Finding) -> tuple[int, str, int, str]:
    return GRAVITY.index(finding.code), finding.zone or "", finding.year or 0, finding.message
