"""Seeded events like those of Sysmon on a Windows workstation."""

import json
import random
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from .inputs import FIRST_TIME

Event = dict[str, object]

SYSTEM = "C:\\Windows\\System32\\"
APPS = "C:\\Program Files\\"
# An image, its maker, its description and its arguments, in which # is a number.
PROGRAMS = [
    (SYSTEM + "svchost.exe", "Microsoft", "Host Process", "-k netsvcs -p -s Schedule"),
    (SYSTEM + "conhost.exe", "Microsoft", "Console Window Host", "0xffffffff -ForceV1"),
    (SYSTEM + "taskhostw.exe", "Microsoft", "Host Process for Tasks", "KEYROAMING"),
    (SYSTEM + "cmd.exe", "Microsoft", "Command Processor", '/c "C:\\Build\\step#.bat" release'),
    (SYSTEM + "RuntimeBroker.exe", "Microsoft", "Runtime Broker", "-Embedding"),
    (SYSTEM + "notepad.exe", "Microsoft", "Notepad", "C:\\Users\\ann\\Documents\\notes-#.txt"),
    (APPS + "Git\\cmd\\git.exe", "Git", "Git for Windows", "fetch --prune origin topic/#"),
    (
        APPS + "Google\\Chrome\\Application\\chrome.exe",
        "Google",
        "Google Chrome",
        "--type=renderer --lang=en-US --device-scale-factor=1 --num-raster-threads=4 "
        "--renderer-client-id=# --mojo-platform-channel-handle=# /prefetch:1",
    ),
    (
        APPS + "Microsoft Office\\root\\Office16\\EXCEL.EXE",
        "Microsoft",
        "Microsoft Excel",
        '"C:\\Users\\ann\\Documents\\forecast #.xlsx"',
    ),
]
LIBRARIES = ["kernel32", "ntdll", "user32", "advapi32", "combase", "bcrypt", "ws2_32", "shell32"]
# Event ids, and their shares.
MIX = {1: 30, 3: 15, 7: 15, 10: 5, 11: 10, 13: 15, 22: 10}


def benign(r: random.Random) -> Event:
    image, maker, description, arguments = r.choice(PROGRAMS)
    kind, number = r.choices(list(MIX), list(MIX.values()))[0], r.randrange(10_000)
    event: Event = {"EventID": kind, "RuleName": "-", "User": f"CORP\\user{number % 200}"}
    process = {"ProcessGuid": str(uuid.UUID(int=r.getrandbits(128))), "ProcessId": number}
    event |= {"SourceImage": image} if kind == 10 else {**process, "Image": image}
    hashes = f"MD5={r.getrandbits(128):032X},SHA256={r.getrandbits(256):064X}"
    file = {"FileVersion": "10.0.19041.1", "Description": description, "Product": description}
    file |= {"Company": f"{maker} Corporation", "Hashes": hashes}
    parent, library = r.choice(PROGRAMS[:2]), r.choice(LIBRARIES) + ".dll"
    details: dict[int, Event] = {
        1: {
            **file,
            "OriginalFileName": image.rpartition("\\")[2],
            "CommandLine": f'"{image}" {arguments.replace("#", str(number))}',
            "CurrentDirectory": SYSTEM,
            "LogonId": hex(number * 977),
            "IntegrityLevel": "Medium",
            "ParentProcessId": number // 2,
            "ParentImage": parent[0],
            "ParentCommandLine": f"{parent[0]} {parent[3]}",
        },
        3: {
            "Protocol": "tcp",
            "Initiated": "true",
            "SourceIp": f"10.1.{number % 250}.{number // 250}",
            "SourcePort": 49152 + number,
            "DestinationIp": f"10.2.{number // 250}.{number % 250}",
            "DestinationHostname": f"app{number % 50}.example.com",
            "DestinationPort": 443,
        },
        7: {**file, "ImageLoaded": SYSTEM + library, "OriginalFileName": library, "Signed": "true"},
        10: {
            "TargetImage": parent[0],
            "GrantedAccess": "0x1000",
            "CallTrace": f"{SYSTEM}ntdll.dll+9d4c4|{SYSTEM}KERNELBASE.dll+{number:x}",
        },
        11: {"TargetFilename": f"C:\\Users\\ann\\AppData\\Local\\Cache\\data_{number}.tmp"},
        13: {
            "EventType": "SetValue",
            "TargetObject": f"HKU\\S-1-5-21-{number}\\Software\\{maker}\\Recent\\Item{number % 9}",
            "Details": f"DWORD (0x{number:08x})",
        },
        22: {"QueryName": f"cdn{number % 90}.example.net", "QueryResults": "::ffff:10.2.0.7;"},
    }
    return event | details[kind]


def recorded_attacks(checkout: Path) -> Iterator[Event]:
    """The Sysmon events that SigmaHQ's repository tests its rules with."""
    for file in sorted((checkout / "regression_data").rglob("*.json")):
        record, _ = json.JSONDecoder().raw_decode(file.read_text().lstrip())
        event = record.get("Event", {}) if isinstance(record, dict) else {}
        if "Sysmon" in event.get("System", {}).get("Channel", ""):
            yield {"EventID": event["System"]["EventID"], **event["EventData"]}


def lines(count: int, checkout: Path) -> Iterator[bytes]:
    """One in a hundred is a recorded attack."""
    r, attacks = random.Random(42), list(recorded_attacks(checkout))
    for number in range(count):
        time = datetime.fromtimestamp((FIRST_TIME + number) / 1000, UTC)
        event = {
            "EventRecordID": number,
            "Channel": "Microsoft-Windows-Sysmon/Operational",
            "Computer": f"ws{r.randrange(500)}.example.com",
            **(r.choice(attacks) if attacks and number % 100 == 99 else benign(r)),
            "UtcTime": f"{time:%Y-%m-%d %H:%M:%S.%f}"[:-3],
        }
        yield json.dumps(event, separators=(",", ":")).encode() + b"\n"
