$(BUILD)/user/report/repro.o: user/report/repro_x86_64.py
