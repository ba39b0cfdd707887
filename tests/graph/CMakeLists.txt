tercet_test(engine_test SOURCES builder/*.cc circuit/*.cc math/*.cc program/*.cc DEPS tercet_test_parties)

tercet_test(graph_test SOURCES analysis/*.cc compiler/*.cc import/*.cc model/*.cc ops/*.cc
            DEPS tercet_test_support)
target_compile_definitions(graph_test PRIVATE TERCET_DOCS="${PROJECT_SOURCE_DIR}/docs")

tercet_test(rows_test SOURCES rows/*.cc DEPS tercet_test_support)

tercet_test(overflow_test SOURCES overflow/*.cc DEPS tercet_test_support tercet_test_cases)

tercet_test_on_slow_link(engine_test)
tercet_test_on_slow_link(overflow_test)
# But for those that pin a trio's costs.
tercet_test_with_four_parties(engine_test --gtest_filter=-SlowLink.A*:SlowLink.Small*:Planner.*:*CostsWhat*:*ExtendsAValueOnce)
tercet_test_with_four_parties(overflow_test)
tercet_test_with_four_parties(graph_test --gtest_filter=Operators.*:Verdicts.*)

tercet_test(quartet_test SOURCES quartet/*.cc DEPS tercet_test_parties)
# It runs thousands of jobs.
target_compile_options(quartet_test PRIVATE -O1)
