"""A federation from start to finish, on a real Fabric ledger."""

import secrets

import yieldledger
import yieldledger_ml
from tests.ml.federation.support import SYNTHETIC, TARGET, federate, millet


def test_a_forecast_and_each_members_data_lead_to_each_other(fabric_workspaces):
    members = {org: fabric_workspaces[org] for org in ("statistics", "weather", "research")}
    name, research = f"test-{secrets.token_hex(6)}", members["research"]
    for part, member in enumerate(members.values()):
        yieldledger.certify(millet(part, 2019), name, options=SYNTHETIC, workspace=member)
    done = federate(members, name, name)

    federation = yieldledger.load_federation(done.federation, research)
    options = {"federation": federation, "forecaster": "federated", "workspace": research}
    yieldledger_ml.train(name, TARGET, name, **options)
    forecast = yieldledger_ml.forecast(name, 2024, workspace=research)

    traced = yieldledger.trace(forecast.id, workspace=fabric_workspaces["auditor"])
    assert traced.ok
    assert {one.dataset for one in traced.datasets} == {f"{org}/{name}" for org in members}
    reached = yieldledger.impact(dataset=name, year=2020, workspace=members["weather"])
    assert [one.signed.id for one in reached.forecasts] == [forecast.id]
