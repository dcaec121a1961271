$(BUILD)/user/report/html.o: $(wildcard user/report/viewer/*)
