import pytest

from crystalcode.engine.contract.operator import Option, Question


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('{"path": "a', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("[]", "must be an object"),
        ("", "path is missing"),
        ('{"where": "a"}', "path is missing"),
        ('{"path": ["a"]}', "path must be a string"),
        ('{"path": "a", "offset": -5}', "offset must be at least 1"),
        ('{"path": "a", "offset": true}', "offset must be a whole number"),
        ('{"path": "a", "cwd": "b"}', "no argument cwd"),
    ],
    ids=lambda value: value[:30],
)
def test_broken_arguments_are_answered_with_what_to_send(agent, text, problem):
    answer = agent.fails("read", text)
    assert problem in answer and answer.endswith('{"path": string, "offset"?: integer, "limit"?: integer}')


def test_plain_slips_are_forgiven(product, agent):
    product.write("a", "1\n2\n")
    assert agent.succeeds("read", path="a", offset="2", limit=None, description="why") == "     2|2"
    assert agent.succeeds("todowrite", todos='[{"id": 1, "content": "x"}]', merge="False") == "- [ ] x (id 1)"


def test_an_unknown_or_unavailable_tool_lists_the_real_ones(agent):
    assert "Use one of: read, list" in agent.fails("open")
    agent.session.set_mode("plan")
    offered = " ".join(tool.name for tool in agent.session.request().tools)
    assert (
        offered.replace(" bash", "")
        == "read list tree glob grep search todowrite todoread question propose_plan webfetch query"
    )
    assert "not available in plan mode" in agent.fails("bash_start", command="true")


def test_todos_are_replaced_merged_and_reordered(agent):
    agent.succeeds("todowrite", todos=[{"id": n, "content": f"step {n}"} for n in "abc"])
    agent.succeeds("todowrite", todos=[{"id": "a", "status": "completed"}], merge=True)
    agent.succeeds("todowrite", todos=[{"id": "c", "status": "in_progress"}], merge=True, reorder=True)
    listed = "- [~] step c (id c)\n- [x] step a (id a)\n- [ ] step b (id b)"
    assert agent.succeeds("todoread") == listed
    assert "at most 50" in agent.fails("todowrite", todos=[{"id": str(n), "content": "x"} for n in range(51)])
    assert "200 characters" in agent.fails("todowrite", todos=[{"id": "a", "content": "x" * 201}])
    assert "todos[0].status" in agent.fails(
        "todowrite", todos=[{"id": "a", "content": "x", "status": "later"}]
    )
    assert agent.succeeds("todoread") == listed


def test_questions(agent):
    questions = [{"header": "H", "question": "Which?", "options": [{"label": "A"}], "multiple": True}]
    assert "dismissed" in agent.fails("question", questions=questions)
    agent.answers = [["A", "B"]]
    assert agent.succeeds("question", questions=questions) == 'User answers: {"answers":[["A","B"]]}'
    assert agent.questions == [Question("H", "Which?", (Option("A"),), True, True)]
