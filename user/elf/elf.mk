LDLIBS += -ldeflate -llzma
