"""KernelSHAP on the paper's recipe, as the shap library's examples run it.

    python kernel_shap.py PANEL.csv

It explains two zones of the last year against 20 background rows, and prints the seconds for each.
"""

import sys
import time

import numpy as np
import shap
from paper_recipe import TARGET, Recipe, read

BACKGROUND, ZONES = 20, 2


def main():
    panel, sequences = read(sys.argv[1])
    last = (panel["year"] == panel["year"].max()).to_numpy()
    recipe = Recipe(sequences[~last], panel[TARGET].to_numpy()[~last])
    rows = np.nan_to_num(sequences.reshape(len(sequences), -1))
    start = time.perf_counter()
    explainer = shap.KernelExplainer(
        lambda flat: recipe.predict(flat.reshape(-1, *sequences.shape[1:])),
        shap.sample(rows[~last], BACKGROUND),
    )
    explainer.shap_values(rows[last][:ZONES], silent=True)
    print((time.perf_counter() - start) / ZONES)


if __name__ == "__main__":
    main()
