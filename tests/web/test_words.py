import re
from pathlib import Path

import yieldledger_web
from yieldledger.problems.catalogue import entry


def test_every_code_that_a_template_spells_out_is_in_the_catalogue():
    files = Path(yieldledger_web.__file__).parent.glob("templates/*.html")
    calls = re.findall(
        r"""\b(say|words)\(["']([\w-]+)["'][,)]""", "".join(map(Path.read_text, files))
    )
    codes = {f"web-{code}" if call == "say" else code for call, code in calls}
    assert codes
    assert all(entry("en", code)["text"] for code in codes)
