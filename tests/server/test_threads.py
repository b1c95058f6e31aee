import asyncio
import threading

from mimir.server.http.threads import QuickLane


def test_calls_get_past_a_lane_that_is_held_up_and_each_runs_once():
    released, ran = threading.Event(), []

    async def scenario():
        lane = QuickLane(2)
        stuck = [asyncio.create_task(lane.run(released.wait, 30)) for _ in range(3)]
        await asyncio.gather(*(asyncio.create_task(lane.run(ran.append, number)) for number in range(20)))
        assert not any(task.done() for task in stuck)
        released.set()
        assert await asyncio.gather(*stuck) == [True] * 3

    asyncio.run(scenario())
    assert sorted(ran) == list(range(20))
