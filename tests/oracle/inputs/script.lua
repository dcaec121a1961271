-- Touches most of the interpreter, a few times each.
local Account = {}
Account.__index = Account
Account.__add = function(a, b) return a.balance + b.balance end
Account.__lt = function(a, b) return a.balance < b.balance end
Account.__tostring = function(a) return ("account %s: %6.2f"):format(a.name, a.balance) end

function Account.new(name, balance)
  return setmetatable({name = name, balance = balance or 0}, Account)
end

local accounts = {}
for i, name in ipairs {"ann", "bob", "cy", "dee"} do
  accounts[#accounts + 1] = Account.new(name, (i * 37 % 11) / 4)
end
table.sort(accounts)
print(tostring(accounts[1]), accounts[2] + accounts[3], table.remove(accounts, 2).name)

local text = "the quick brown fox, 12.5 and 0x1F"
for word in text:gmatch("%a+") do io.write(word:upper():reverse(), " ") end
print(text:gsub("(%w+) (%w+)", "%2 %1", 2), text:find("%d+%.?%d*"), text:byte(-3, -1))
print(string.format("%q %5d %x %g", "a\nb", -42, 255, 1e100), ("ab"):rep(3, "-"), text:sub(5, 9))
print(string.unpack("<i2z d", string.pack("<i2z d", -300, "hi", 0.25)))
print(utf8.char(72, 228, 8364), utf8.len("häß"), utf8.codepoint("€"), tonumber("0x1p4"))
print(7 // 2, -7 % 3, 7.5 % 2, 2 ^ 10, 5 & 3 | 8, 1 << 40, math.floor(-2.5), math.max(1, 2.5))
print(math.tointeger(3.0), "10" + 5, 1 < 1.5, "a" < "b", select("#", table.unpack {1, 2, nil}))

local squares = coroutine.wrap(function(limit)
  for i = 1, limit do coroutine.yield(i * i) end
end)
print(squares(3), squares(), pcall(error, "no"), pcall(function() return #nil end))

local function sum(...)
  local total <const>, parts = 0, {...}
  local n, i = total, 0
  repeat
    i = i + 1
    if parts[i] == 2 then goto continue elseif parts[i] > 9 or not parts[i] then break end
    n = n + parts[i]
    ::continue::
  until i >= #parts
  while n > 5 and n ~= 7 do n = n - 1.5 end
  return n
end
do
  local _ <close> = setmetatable({}, {__close = function() print("closed") end})
  print(load(string.dump(sum), "copy", "b")(1, 2, 3, 4), table.concat({1, "b", 3.5}, ","))
end
print(load("return 1 +"), debug.getinfo(1, "l").currentline, #debug.traceback("here"))
collectgarbage()
