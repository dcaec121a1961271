$(BUILD)/user/report/html/html.o: $(wildcard user/report/html/viewer/*)
