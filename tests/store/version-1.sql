-- A store that commit cab09b0 wrote, as the sqlite3 command dumps it.
PRAGMA application_id = 1313163087;
PRAGMA user_version = 1;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO state VALUES('cycles','[{"start":1798896234.1791322,"durations":[6.82380004946026e-05,0.010887137998906837,9.898999451252166e-06,0.0008414180010731798],"cpu_times":[6.64849999999495e-05,0.0012963509999999179,9.798000000005302e-06,0.0008421190000000855],"counts":{"TotalSlots":2,"TrimmedSlots":2,"CandidateSlots":2,"SlotShareIter":2,"ActiveSubmitterCount":1,"NumSchedulers":1,"NumIdleJobs":1,"NumJobsConsidered":1,"Matches":0,"Rejections":1,"Pies":1,"PieSpins":1},"submitters_share_limit":[],"groups_quota_limit":[],"submitter_limits":[],"prefetch_duration":0.0,"prefetch_cpu_time":0.0,"submitters_failed":[],"submitters_out_of_time":[],"schedds_out_of_time":[]},{"start":1798896233.4747198,"durations":[6.390999988070689e-05,0.0006614700005229679,0.0,7.474000085494481e-06],"cpu_times":[6.266799999998796e-05,0.0006627420000000495,0.0,6.523000000036028e-06],"counts":{"TotalSlots":2,"TrimmedSlots":2,"CandidateSlots":2,"SlotShareIter":1,"ActiveSubmitterCount":0,"NumSchedulers":0,"NumIdleJobs":0,"NumJobsConsidered":0,"Matches":0,"Rejections":0,"Pies":0,"PieSpins":0},"submitters_share_limit":[],"groups_quota_limit":[],"submitter_limits":[],"prefetch_duration":0.0,"prefetch_cpu_time":0.0,"submitters_failed":[],"submitters_out_of_time":[],"schedds_out_of_time":[]},{"start":1798896232.9905365,"durations":[0.00014870800077915192,0.0008298069988086354,0.0,6.963000487303361e-06],"cpu_times":[0.00014645400000001807,0.0008311090000000521,0.0,5.8210000000169515e-06],"counts":{"TotalSlots":2,"TrimmedSlots":2,"CandidateSlots":2,"SlotShareIter":1,"ActiveSubmitterCount":0,"NumSchedulers":0,"NumIdleJobs":0,"NumJobsConsidered":0,"Matches":0,"Rejections":0,"Pies":0,"PieSpins":0},"submitters_share_limit":[],"groups_quota_limit":[],"submitter_limits":[],"prefetch_duration":0.0,"prefetch_cpu_time":0.0,"submitters_failed":[],"submitters_out_of_time":[],"schedds_out_of_time":[]}]');
INSERT INTO state VALUES('last_cluster','5');
INSERT INTO state VALUES('ledger','{"updated":1798896234.1791909,"last_quotas":{"<none>":0.0,"a":2.0},"last_served":{}}');
INSERT INTO state VALUES('usage_span','[1798896228.56354,1798896234.1791909]');
CREATE TABLE accounts (
    kind TEXT NOT NULL CHECK (kind IN ('submitters', 'groups')),
    name TEXT NOT NULL,
    account TEXT NOT NULL,
    PRIMARY KEY (kind, name)
) WITHOUT ROWID;
INSERT INTO accounts VALUES('groups','"<none>"','{"real_priority":0.5000111398161341,"factor":null,"first_factor":null,"ceiling":null,"floor":0.0,"accumulated_usage":0.0,"weighted_accumulated_usage":0.0,"begin_usage_time":null,"last_usage_time":null,"resource_usage":{},"resource_ceilings":{}}');
INSERT INTO accounts VALUES('groups','"a"','{"real_priority":0.5000111398161341,"factor":null,"first_factor":null,"ceiling":null,"floor":0.0,"accumulated_usage":4.032794713973999,"weighted_accumulated_usage":4.032794713973999,"begin_usage_time":1798896228.890791,"last_usage_time":1798896234.1791909,"resource_usage":{"cpus":4.032794713973999},"resource_ceilings":{}}');
INSERT INTO accounts VALUES('submitters','"a.ann@lab"','{"real_priority":0.5000111398161341,"factor":7.0,"first_factor":1000.0,"ceiling":null,"floor":0.0,"accumulated_usage":4.032794713973999,"weighted_accumulated_usage":4.032794713973999,"begin_usage_time":1798896228.890791,"last_usage_time":1798896234.1791909,"resource_usage":{"cpus":4.032794713973999},"resource_ceilings":{"cpus":1.0}}');
CREATE TABLE clusters (
    id INTEGER PRIMARY KEY,
    uid INTEGER NOT NULL,
    gid INTEGER NOT NULL,
    ad TEXT NOT NULL
);
INSERT INTO clusters VALUES(1,0,0,'{"Iwd":"\"/\"","Cmd":"\"/bin/sleep\"","Args":"\"2\"","Environment":"\"\"","In":"\"/dev/null\"","Out":"\"/dev/null\"","Err":"\"/dev/null\"","WhenToTransferOutput":"\"ON_EXIT\"","Rank":"0.0","JobPrio":"0","AcctGroupUser":"\"ann\"","AccountingGroup":"\"a.ann\"","AcctGroup":"\"a\"","JobNotification":"0","JobUniverse":"5","ShouldTransferFiles":"\"IF_NEEDED\"","RequestCpus":"1","RequestMemory":"128","RequestDisk":"1024","Requirements":"(TARGET.Arch == \"X86_64\") && (TARGET.OpSys == \"LINUX\") && (TARGET.Disk >= RequestDisk) && (TARGET.Memory >= RequestMemory) && ((TARGET.FileSystemDomain == MY.FileSystemDomain) || (TARGET.HasFileTransfer))","NumJobStarts":"0","JobRunCount":"0","NumJobCompletions":"0","NumHolds":"0","RemoteWallClockTime":"0.0","RemoteUserCpu":"0.0","RemoteSysCpu":"0.0","CumulativeRemoteUserCpu":"0.0","CumulativeRemoteSysCpu":"0.0","CompletionDate":"0","ExitBySignal":"false","Owner":"\"root\"","User":"\"root@lab\"","ClusterId":"1","TotalSubmitProcs":"1","QDate":"1798896228","EnteredCurrentStatus":"1798896228","GlobalJobId":"\"box#1.0#1798896228\"","FileSystemDomain":"\"lab\""}');
INSERT INTO clusters VALUES(2,0,0,'{"Iwd":"\"/\"","Cmd":"\"/bin/sleep\"","Args":"\"0\"","Environment":"\"\"","In":"\"/dev/null\"","Out":"\"/dev/null\"","Err":"\"/dev/null\"","WhenToTransferOutput":"\"ON_EXIT\"","Rank":"0.0","JobPrio":"0","AcctGroupUser":"\"ann\"","AccountingGroup":"\"a.ann\"","AcctGroup":"\"a\"","JobNotification":"0","JobUniverse":"5","ShouldTransferFiles":"\"IF_NEEDED\"","RequestCpus":"1","RequestMemory":"128","RequestDisk":"1024","Requirements":"(TARGET.Arch == \"X86_64\") && (TARGET.OpSys == \"LINUX\") && (TARGET.Disk >= RequestDisk) && (TARGET.Memory >= RequestMemory) && ((TARGET.FileSystemDomain == MY.FileSystemDomain) || (TARGET.HasFileTransfer))","NumJobStarts":"0","JobRunCount":"0","NumJobCompletions":"0","NumHolds":"0","RemoteWallClockTime":"0.0","RemoteUserCpu":"0.0","RemoteSysCpu":"0.0","CumulativeRemoteUserCpu":"0.0","CumulativeRemoteSysCpu":"0.0","CompletionDate":"0","ExitBySignal":"false","Owner":"\"root\"","User":"\"root@lab\"","ClusterId":"2","TotalSubmitProcs":"2","QDate":"1798896231","EnteredCurrentStatus":"1798896231","GlobalJobId":"\"box#2.0#1798896231\"","FileSystemDomain":"\"lab\""}');
INSERT INTO clusters VALUES(3,0,0,'{"Iwd":"\"/\"","Cmd":"\"/bin/sh\"","TransferExecutable":"false","Arguments":"eval(\"\\\"-c #!/bin/sh''\\012''TOKEN=secret''\\012''\\\"\")","Environment":"\"LC_CTYPE=C.UTF-8 PATH=/usr/bin:/bin\"","In":"\"/dev/null\"","Out":"\"/dev/null\"","Err":"\"/dev/null\"","WhenToTransferOutput":"\"ON_EXIT\"","Rank":"0.0","JobPrio":"0","JobNotification":"0","LiteralCommand":"true","JobUniverse":"5","ShouldTransferFiles":"\"IF_NEEDED\"","RequestCpus":"1","RequestMemory":"0","RequestDisk":"0","Requirements":"true","NumJobStarts":"0","JobRunCount":"0","NumJobCompletions":"0","NumHolds":"0","RemoteWallClockTime":"0.0","RemoteUserCpu":"0.0","RemoteSysCpu":"0.0","CumulativeRemoteUserCpu":"0.0","CumulativeRemoteSysCpu":"0.0","CompletionDate":"0","ExitBySignal":"false","Owner":"\"root\"","User":"\"root@lab\"","ClusterId":"3","TotalSubmitProcs":"1","QDate":"1798896231","EnteredCurrentStatus":"1798896231","GlobalJobId":"\"box#3.0#1798896231\"","FileSystemDomain":"\"lab\""}');
INSERT INTO clusters VALUES(4,0,0,'{"Iwd":"\"/\"","Cmd":"\"/bin/sleep\"","Args":"\"30\"","Environment":"\"\"","In":"\"/dev/null\"","Out":"\"/dev/null\"","Err":"\"/dev/null\"","WhenToTransferOutput":"\"ON_EXIT\"","Rank":"0.0","JobPrio":"0","AcctGroupUser":"\"ann\"","AccountingGroup":"\"a.ann\"","AcctGroup":"\"a\"","JobNotification":"0","JobUniverse":"5","ShouldTransferFiles":"\"IF_NEEDED\"","RequestCpus":"1","RequestMemory":"128","RequestDisk":"1024","Requirements":"(TARGET.Arch == \"X86_64\") && (TARGET.OpSys == \"LINUX\") && (TARGET.Disk >= RequestDisk) && (TARGET.Memory >= RequestMemory) && ((TARGET.FileSystemDomain == MY.FileSystemDomain) || (TARGET.HasFileTransfer))","NumJobStarts":"0","JobRunCount":"0","NumJobCompletions":"0","NumHolds":"0","RemoteWallClockTime":"0.0","RemoteUserCpu":"0.0","RemoteSysCpu":"0.0","CumulativeRemoteUserCpu":"0.0","CumulativeRemoteSysCpu":"0.0","CompletionDate":"0","ExitBySignal":"false","Owner":"\"root\"","User":"\"root@lab\"","ClusterId":"4","TotalSubmitProcs":"1","QDate":"1798896232","EnteredCurrentStatus":"1798896232","GlobalJobId":"\"box#4.0#1798896232\"","FileSystemDomain":"\"lab\""}');
INSERT INTO clusters VALUES(5,0,0,'{"Iwd":"\"/\"","Cmd":"\"/bin/sleep\"","Args":"\"0\"","Environment":"\"\"","In":"\"/dev/null\"","Out":"\"/dev/null\"","Err":"\"/dev/null\"","WhenToTransferOutput":"\"ON_EXIT\"","Rank":"0.0","JobPrio":"0","AcctGroupUser":"\"ann\"","AccountingGroup":"\"a.ann\"","AcctGroup":"\"a\"","JobNotification":"0","JobUniverse":"5","ShouldTransferFiles":"\"IF_NEEDED\"","RequestCpus":"1","RequestMemory":"128","RequestDisk":"1024","Requirements":"(TARGET.Arch == \"X86_64\") && (TARGET.OpSys == \"LINUX\") && (TARGET.Disk >= RequestDisk) && (TARGET.Memory >= RequestMemory) && ((TARGET.FileSystemDomain == MY.FileSystemDomain) || (TARGET.HasFileTransfer))","NumJobStarts":"0","JobRunCount":"0","NumJobCompletions":"0","NumHolds":"0","RemoteWallClockTime":"0.0","RemoteUserCpu":"0.0","RemoteSysCpu":"0.0","CumulativeRemoteUserCpu":"0.0","CumulativeRemoteSysCpu":"0.0","CompletionDate":"0","ExitBySignal":"false","Owner":"\"root\"","User":"\"root@lab\"","ClusterId":"5","TotalSubmitProcs":"1","QDate":"1798896234","EnteredCurrentStatus":"1798896234","GlobalJobId":"\"box#5.0#1798896234\"","FileSystemDomain":"\"lab\""}');
CREATE TABLE jobs (
    cluster INTEGER NOT NULL,
    proc INTEGER NOT NULL,
    status INTEGER NOT NULL,
    own TEXT NOT NULL,
    run TEXT,
    PRIMARY KEY (cluster, proc)
) WITHOUT ROWID;
INSERT INTO jobs VALUES(2,0,5,'{"HoldReason":"\"submitted on hold at user''s request\"","HoldReasonCode":"15","HoldReasonSubCode":"0","NumHolds":"1"}',NULL);
INSERT INTO jobs VALUES(2,1,5,'{"HoldReason":"\"submitted on hold at user''s request\"","HoldReasonCode":"15","HoldReasonSubCode":"0","NumHolds":"1"}',NULL);
INSERT INTO jobs VALUES(3,0,5,'{"HoldReason":"\"submitted on hold at user''s request\"","HoldReasonCode":"15","HoldReasonSubCode":"0","NumHolds":"1"}',NULL);
INSERT INTO jobs VALUES(4,0,2,'{"NumJobStarts":"1","JobRunCount":"1","JobStartDate":"1798896232","JobCurrentStartDate":"1798896232","RemoteHost":"\"slot1_2@box\"","CpusProvisioned":"1","MemoryProvisioned":"128","LastJobStatus":"1","EnteredCurrentStatus":"1798896232"}','{"name":"4.0-0ac5b5898582174c","lease":{"job":[4,0],"submitter":"a.ann@lab","start":1798896232.1631062,"shares":[["box",{"Cpus":1,"Memory":128,"Disk":1024},{},0,2]],"concurrency_limits":"","group":"a","negotiating_group":"a"}}');
INSERT INTO jobs VALUES(5,0,1,'{}',NULL);
CREATE TABLE history (
    sequence INTEGER PRIMARY KEY,
    cluster INTEGER NOT NULL,
    proc INTEGER NOT NULL,
    status INTEGER NOT NULL,
    own TEXT NOT NULL
);
INSERT INTO history VALUES(1,1,0,4,'{"NumJobStarts":"1","JobRunCount":"1","JobStartDate":"1798896228","JobCurrentStartDate":"1798896228","CpusProvisioned":"1","MemoryProvisioned":"128","LastJobStatus":"2","EnteredCurrentStatus":"1798896230","RemoteUserCpu":"0.001","RemoteSysCpu":"0.0","ResidentSetSize":"12592","MemoryUsage":"13","RemoteWallClockTime":"2.017","LastRemoteHost":"\"slot1_1@box\"","CumulativeRemoteUserCpu":"0.001","CumulativeRemoteSysCpu":"0.0","ExitBySignal":"false","ExitCode":"0","NumJobCompletions":"1","CompletionDate":"1798896230"}');
CREATE TABLE ended_claims (ended REAL NOT NULL, lease TEXT NOT NULL);
CREATE TABLE usage (
    grain INTEGER NOT NULL,
    start INTEGER NOT NULL,
    is_group INTEGER NOT NULL,
    name TEXT NOT NULL,
    weight REAL NOT NULL,
    cpus REAL NOT NULL,
    gpus REAL NOT NULL,
    entitled REAL NOT NULL,
    PRIMARY KEY (grain, start, is_group, name)
) WITHOUT ROWID;
INSERT INTO usage VALUES(300,1798896000,0,'"a.ann@lab"',4.0327947139739990234,4.0327947139739990234,0.0,8.664947509765625);
INSERT INTO usage VALUES(300,1798896000,1,'"<none>"',4.0327947139739990234,4.0327947139739990234,0.0,11.231301784515380859);
INSERT INTO usage VALUES(300,1798896000,1,'"a"',4.0327947139739990234,4.0327947139739990234,0.0,11.231301784515380859);
INSERT INTO usage VALUES(3600,1798894800,0,'"a.ann@lab"',4.0327947139739990234,4.0327947139739990234,0.0,8.664947509765625);
INSERT INTO usage VALUES(3600,1798894800,1,'"<none>"',4.0327947139739990234,4.0327947139739990234,0.0,11.231301784515380859);
INSERT INTO usage VALUES(3600,1798894800,1,'"a"',4.0327947139739990234,4.0327947139739990234,0.0,11.231301784515380859);
INSERT INTO usage VALUES(86400,1798848000,0,'"a.ann@lab"',4.0327947139739990234,4.0327947139739990234,0.0,8.664947509765625);
INSERT INTO usage VALUES(86400,1798848000,1,'"<none>"',4.0327947139739990234,4.0327947139739990234,0.0,11.231301784515380859);
INSERT INTO usage VALUES(86400,1798848000,1,'"a"',4.0327947139739990234,4.0327947139739990234,0.0,11.231301784515380859);
CREATE INDEX history_by_job ON history (cluster, proc);
COMMIT;
