"""Tests of three parties that hold for four unchanged. Imported here, they get the quartet."""

# ruff: noqa: F401

from tests.client.cli.test_access import row, test_a_replace_keeps_the_list_until_it_is_lifted
from tests.client.cli.test_deployment import (
    test_a_joint_job_reaches_only_its_recipient,
    test_a_session_keeps_state,
    test_the_life_of_a_model,
)
from tests.client.cli.test_overflow import (
    test_a_gradient_that_overflows,
    test_a_session_commits_whatever_the_flag_and_keeps_its_state,
    test_a_state_that_grows_is_lost_to_an_overflow,
    test_all_batches_are_sent_and_rows_named,
    test_only_a_joint_job_s_recipient_hears_of_an_overflow,
    test_python_raises_or_keeps_the_good_rows,
)
from tests.client.cli.test_versions import table, test_a_replace_during_a_table_mixes_nothing
from tests.client.gateway.test_triton import (
    caller,
    served,
    test_a_sequence_does_not_outlive_its_model,
    test_a_sequence_keeps_its_state_from_start_to_end,
    test_descriptions,
    test_numbers_and_classes,
    test_words_and_gaps,
)
from tests.client.python.test_joint import (
    deploy,
    test_a_gradient_goes_only_to_who_names_it_and_suppliers_are_told,
    test_a_supplier_is_held_to_the_version_it_saw,
    test_the_terms_can_state_a_shape,
    together,
)
from tests.client.python.test_joint_suppliers import (
    job,
    test_a_classifier_of_which_one_supplier_holds_one_column,
)


def test_these_run_on_four(owner, acting):
    assert [len(group) for group in owner.status()] == [4]
    assert acting("client", "status").stdout.count("ready") == 4
