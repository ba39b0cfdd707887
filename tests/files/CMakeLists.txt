tercet_test(files_test SOURCES *.cc DEPS tercet_files)
