"""The paper's method as its text describes it, at its tuned size, with each library's defaults.

    python paper_recipe.py PANEL.csv TEST_YEARS OUT.csv [--leak] [--random-split]

The panel has `zone`, `year`, `yield_t_ha` and numeric predictors. Each test year is forecast from
the years before it. `--leak` adds the paper's "synthetic yield signal", read here as the same
year's yield plus noise, and `--random-split` tests on a random fifth of the rows instead.
"""

import argparse

import numpy as np
import pandas as pd
import torch
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.ensemble import RandomForestRegressor
from torch import nn
from xgboost import XGBRegressor

TARGET = "yield_t_ha"
STEPS, D_MODEL, LSTM_HIDDEN, LAYERS = 4, 256, 128, 2
EPOCHS, BATCH, LEARNING_RATE = 30, 64, 0.001


class Network(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.embedding = nn.Sequential(
            nn.Linear(features, D_MODEL), nn.ReLU(), nn.Linear(D_MODEL, D_MODEL)
        )
        self.bilstm = nn.LSTM(D_MODEL, LSTM_HIDDEN, batch_first=True, bidirectional=True)
        self.positions = nn.Parameter(torch.zeros(STEPS, D_MODEL))
        block = nn.TransformerEncoderLayer(D_MODEL, 4, 2 * D_MODEL, batch_first=True)
        self.transformer = nn.TransformerEncoder(block, LAYERS)
        self.heads = nn.Sequential(nn.Linear(D_MODEL + 4, 64), nn.ReLU(), nn.Linear(64, 2))

    def forward(self, sequences, trees):
        states, _ = self.bilstm(self.embedding(sequences))
        harvest = self.transformer(states + self.positions)[:, -1]
        return self.heads(torch.hstack([harvest, trees])).unbind(1)


class Recipe:
    """Fitted on sequences of shape (rows, STEPS, features)."""

    def __init__(self, sequences, yields):
        self.centre = np.nanmean(sequences[:, -1], 0)
        self.spread = np.nanstd(sequences[:, -1], 0) + 1e-9
        self.level, self.swing = yields.mean(), yields.std()
        target = ((yields - self.level) / self.swing).astype(np.float32)
        self.trees = [
            model.fit(self._scaled(sequences)[:, -1], target)
            for model in (
                RandomForestRegressor(n_jobs=-1, random_state=0),
                XGBRegressor(),
                LGBMRegressor(verbose=-1),
                CatBoostRegressor(silent=True, allow_writing_files=False),
            )
        ]
        torch.manual_seed(0)
        self.network = Network(sequences.shape[2])
        self._train(*self._inputs(sequences), torch.from_numpy(target))

    def predict(self, sequences):
        with torch.no_grad():
            standard, _ = self.network.eval()(*self._inputs(sequences))
        return self.level + self.swing * standard.numpy()

    def _train(self, sequences, trees, target):
        adam = torch.optim.Adam(self.network.parameters(), LEARNING_RATE)
        error, surprise = nn.MSELoss(), nn.BCEWithLogitsLoss()
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(target)).split(BATCH):
                standard, good = self.network(sequences[rows], trees[rows])
                truth = target[rows]
                adam.zero_grad()
                (error(standard, truth) + 0.2 * surprise(good, (truth > 0).float())).backward()
                adam.step()

    def _scaled(self, sequences):
        return np.nan_to_num((sequences - self.centre) / self.spread).astype(np.float32)

    def _inputs(self, sequences):
        scaled = self._scaled(sequences)
        trees = np.stack([tree.predict(scaled[:, -1]) for tree in self.trees], 1)
        return torch.from_numpy(scaled), torch.from_numpy(trees).float()


def read(path, leak=False):
    """Return the panel's rows that have a yield, and the sequence that ends in each."""
    panel = pd.read_csv(path, dtype={"zone": str}).dropna(subset=TARGET)
    panel = panel.sort_values(["zone", "year"], ignore_index=True)
    features = panel.drop(columns=["year", TARGET]).select_dtypes("number")
    features["previous_yield"] = panel.groupby("zone")[TARGET].shift()
    if leak:
        features["signal"] = np.random.default_rng(0).normal(panel[TARGET], panel[TARGET].std() / 5)
    by_zone = features.groupby(panel["zone"])
    return panel, np.stack([by_zone.shift(STEPS - 1 - step) for step in range(STEPS)], 1)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("panel")
    parser.add_argument("test_years", type=int)
    parser.add_argument("out")
    parser.add_argument("--leak", action="store_true")
    parser.add_argument("--random-split", action="store_true")
    options = parser.parse_args()
    panel, sequences = read(options.panel, options.leak)
    years, yields = panel["year"].to_numpy(), panel[TARGET].to_numpy()
    if options.random_split:
        held_out = np.random.default_rng(1).random(len(panel)) < 0.2
        splits = [(~held_out, held_out)]
    else:
        splits = [(years < year, years == year) for year in np.unique(years)[-options.test_years :]]
    result = panel[["zone", "year"]].assign(observed=yields, forecast=np.nan)
    for train, test in splits:
        result.loc[test, "forecast"] = Recipe(sequences[train], yields[train]).predict(
            sequences[test]
        )
    result.dropna().to_csv(options.out, index=False)


if __name__ == "__main__":
    main()
