import random
from collections import Counter

from mimir.access.caller import CONSOLE
from mimir.spend import sums
from mimir.spend.calls import ASSUMED, State
from mimir.spend.reports import Filter
from mimir.storage import clock

NAMES = {
    "key": lambda call: call.key,
    "user": lambda call: call.key.partition("/")[0],
    "model": lambda call: call.model,
    "workflow": lambda call: call.workflow_id,
    "day": lambda call: f"{call.time:%Y-%m-%d}",
}


def check(reports, wanted):
    calls = list(reports.calls(CONSOLE, wanted))
    assert calls
    for by, name_of in NAMES.items():
        expected = {name_of(call): Counter() for call in calls}
        for call in calls:
            cost = call.cost_microdollars
            expected[name_of(call)].update(
                calls=1,
                input_tokens=call.input_tokens or 0,
                output_tokens=call.output_tokens or 0,
                cost_microdollars=cost,
                assumed_microdollars=cost * (call.basis in ASSUMED),
            )
        totals = reports.totals(CONSOLE, by, wanted)
        assert {t.name: {field: getattr(t, field) for field in t.__struct_fields__[1:]} for t in totals} == expected


def test_totals_equal_the_calls_however_many_are_summed(spender, services, now):
    dice, keys, spend = random.Random(6), [spender(10**7), spender(10**7)], services.spend
    midway = clock.to_datetime(now() + 30 * 3600 * clock.SECOND)
    filters = [Filter(), Filter(since=midway), Filter(workflow="a"), Filter(key=keys[0].name, model="openai:gpt-test")]
    for number in range(60):
        key = dice.choice(keys)
        call = key.reserve(key.route(dice.choice(["gpt", "claude"]), workflow_id=dice.choice([None, "a", "b"])).grant)
        if number % 5:
            key.settle(call, dice.choice([State.CUT, State.ERROR]), dice.choice([None, 10]))
        if number % 9 == 0:
            spend.upkeep.run_once()
        now.advance(seconds=4000)
    for _ in range(2):
        for wanted in filters:
            check(spend.reports, wanted)
        spend.upkeep.run_once()
    with services.database.write() as connection:  # as a second process would, a moment late
        sums.add(services.database, connection, [call.call_id])
    check(spend.reports, Filter())
