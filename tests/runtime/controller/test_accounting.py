"""What the controller asks of sacctmgr, and what slurmdbd is told."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slurmtide.config.model.accounting import lineage
from slurmtide.runtime.commands import CommandError
from slurmtide.runtime.controller.policy.members import FALLBACK, Members, member_changes
from slurmtide.runtime.controller.policy.state import SlurmdbdState
from slurmtide.runtime.controller.policy.tree import moves
from slurmtide.runtime.roles.accounting import password_in

USERS = st.frozensets(st.sampled_from(["alice", "bob", "Carol"]))
FILES = st.dictionaries(st.sampled_from(["a", "b", FALLBACK]), st.builds(Members, USERS))
OURS = frozenset(["a", "b", FALLBACK])


def obeyed(commands, state):
    """As sacctmgr does, this refuses to leave a user without the default account."""
    defaults, accounts_of = dict(state.defaults), dict(state.accounts_of)
    for verb, _, *words in commands:
        given = dict(word.split("=") for word in words if "=" in word)
        name, accounts = given["name"].lower(), given.get("account", "").split(",")
        if verb == "add":
            accounts_of[name] = accounts_of.get(name, frozenset()) | {*accounts}
            defaults.setdefault(name, accounts[0])
        elif verb == "modify":
            defaults[name] = given["defaultaccount"]
        else:
            accounts_of[name] -= {*accounts}
        assert defaults[name] in accounts_of[name]
    return SlurmdbdState({}, accounts_of, defaults, OURS)


@given(st.lists(st.tuples(FILES, USERS), min_size=1, max_size=3))
def test_any_series_of_files_settles_at_once_and_spares_an_admins_account(series):
    state = SlurmdbdState({}, {"bob": frozenset({"own"})}, {"bob": "own"}, OURS)
    for wanted, users in series:
        state = obeyed(member_changes(wanted, users, state), state)

        assert not list(member_changes(wanted, users, state))
        assert "own" in state.accounts_of["bob"]
        assert all(state.accounts_of[user.lower()] for user in users)
        for name in OURS - {FALLBACK}:
            members = {user for user, has in state.accounts_of.items() if name in has}
            assert members == {user.lower() for user in wanted.get(name, Members()).users}


def test_nobody_leaves_an_account_while_its_group_cannot_be_looked_up():
    state = SlurmdbdState({}, {"bob": frozenset("a")}, {"bob": "a"}, OURS)

    assert not list(member_changes({"a": Members(is_complete=False)}, [], state))


@pytest.mark.parametrize(
    ("secret", "password"),
    [("a#b\n", "a#b"), (b"12345", "12345"), ('{"username": "u", "password": "p w"}', "p w")],
)
def test_a_secret_is_the_password_or_has_it(secret, password):
    assert password_in(secret) == password


@pytest.mark.parametrize("secret", ["", "a\nStorageHost=b", 'hid"den', '{"pass": "hidden"}'])
def test_a_password_that_slurm_cannot_read_is_refused_and_not_shown(secret):
    with pytest.raises(CommandError, match="one line") as caught:
        password_in(secret)
    assert "hid" not in str(caught.value)


@st.composite
def trees(draw):
    names = draw(st.permutations("abcde"))
    return {name: draw(st.sampled_from(["root", *names[:n]])) for n, name in enumerate(names)}


@given(trees(), trees())
def test_any_tree_becomes_any_other_by_moves_of_accounts_that_have_none_below(now, then):
    apart, attached = moves(now, then)

    tree = dict(now)
    for name, parent in (*((name, "root") for name in apart), *attached.items()):
        assert name not in tree.values()
        tree[name] = parent
    assert tree == then
    assert moves(then, then) == ([], {})


@given(trees(), trees())
def test_where_branches_move_whole_only_their_heads_do_and_never_below_themselves(now, then):
    apart, attached = moves(now, then, whole_branches=True)

    tree = dict(now)
    for name, parent in attached.items():
        assert name not in lineage(parent, tree)
        tree[name] = parent
    assert (apart, tree) == ([], then)
    assert attached.keys() == {name for name in now if now[name] != then[name]}


def test_a_parent_in_the_file_wins_over_the_opposite_one_set_by_hand():
    assert moves({"b": "root", "a": "b"}, {"b": "a", "a": "b"}) == (["a"], {"b": "a"})
