$(BUILD)/user/report/html/page.o: $(wildcard user/report/html/viewer/*)
