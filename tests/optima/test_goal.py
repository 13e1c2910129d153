import itertools
import json

import numpy as np
import pandas
import pytest

import gpenv


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({}, "no goal"),
        ({"where": {"flow": 0.1}}, "no goal"),
        ({"minimize": "los"}, "'los'.*loss"),
        ({"minimize": "a"}, "response"),
        ({"minimize": "loss", "maximize": "loss"}, "none twice"),
        ({"minimize": "loss", "where": {"flo": 1}}, "'flo'"),
        ({"minimize": "loss", "where": "flow=1"}, "must map names"),
        ({"minimize": "loss", "where": {"flow": np.nan}}, "flow"),
        ({"minimize": "loss", "where": {"flow": (2, 1)}}, "low end first"),
        ({"minimize": "loss", "where": {"flow": (None, None)}}, "open end"),
        ({"minimize": "loss", "where": {"flow": (1, 2, 3)}}, "open end"),
        ({"minimize": "loss", "where": {"a": 2}}, "Nothing meets a = 2"),
        ({"minimize": "loss", "over": {"a": [0.5, 2]}}, "Nothing meets a = 2"),
        ({"minimize": "loss", "over": {"a": 0.5}}, "list of values"),
        ({"minimize": "loss", "over": {"a": []}}, "at least one"),
        ({"minimize": "loss", "over": {"a": [0.5, 0.5]}}, "none twice"),
        ({"minimize": "loss", "over": {"a": itertools.count()}}, "2,500 cells"),
        ({"minimize": "loss", "over": {"a": [0.5]}, "where": {"a": 0.5}}, "more than one"),
        ({"minimize": ["loss", "heat"], "over": {"a": [0.5]}}, "one objective"),
    ],
)
def test_a_wrong_goal_is_refused_before_any_measurement(bowl, goal, message):
    with pytest.raises(gpenv.GpenvError, match=message):
        gpenv.make_agent("safe-opt", bowl().plant, **goal)


@pytest.mark.parametrize(
    ("method", "goal", "message"),
    [
        ("best", {}, "no goal"),
        ("best", {"minimize": ["loss", "heat"]}, "ask for front"),
        ("best", {"minimize": "loss", "at": {"flow": 0.1}}, "Hold it with where"),
        ("front", {"minimize": "loss"}, "two or three"),
        ("map", {"minimize": "loss"}, "needs over="),
    ],
)
def test_a_wrong_question_says_what_to_ask(survey, method, goal, message):
    with pytest.raises(gpenv.GpenvError, match=message):
        getattr(survey, method)(**goal)


def test_it_is_stored_as_json_whatever_types_it_came_as(bowl):
    where, over = pandas.Series({"flow": np.float32(0.25), "heat": (-np.inf, 1)}), {"a": np.linspace(0, 1, 2)}
    goal = gpenv.Goal(bowl().plant, ("loss",), where=where, over=over)
    stored = json.loads(json.dumps(goal.arguments(), allow_nan=False))
    assert stored == {"minimize": "loss", "where": {"flow": 0.25, "heat": [None, 1]}, "over": {"a": [0, 1]}}
    assert str(gpenv.Goal(bowl().plant, **stored)) == "the least loss for each a, where flow = 0.25 and heat <= 1"
