$(BUILD)/user/report/repro/repro.o: user/report/repro/repro_x86_64.py
