$(BUILD)/user/report/repro/repro.o: user/arch/x86_64/repro.py
