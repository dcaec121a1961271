LDLIBS += -llzma
