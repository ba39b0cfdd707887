tercet_test(conformance_test SOURCES conformance_test.cc DEPS tercet_test_support)
tercet_test(cases_test SOURCES cases_test.cc pinned_programs_test.cc
            DEPS tercet_test_support tercet_test_cases)
tercet_test_on_slow_link(cases_test --gtest_filter=-Programs.*)
tercet_test_with_four_parties(cases_test --gtest_filter=-Programs.*)
tercet_test_with_four_parties(conformance_test)
