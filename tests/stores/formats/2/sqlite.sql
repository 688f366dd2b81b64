PRAGMA application_id = 1280592967;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE cells (scope TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (scope, key)) WITHOUT ROWID;
INSERT INTO "cells" VALUES('approvals','','v2:1798841512.157:83b8f8c71dcd8d94');
INSERT INTO "cells" VALUES('approvals','0','1373041504
["approval","562a59a21e01f835"]	["sample",1003600.0]');
INSERT INTO "cells" VALUES('approvals','main','3530492231
counts	1 1 1021487512');
INSERT INTO "cells" VALUES('project:default','','v2:1798841512.191:f5b99b849c62aeb1');
INSERT INTO "cells" VALUES('project:default','0','2083421981
["journal",1]	[[1,237711306252288001,1000000.0,{"map":[["s86c218ae596ef421",{"map":[[["s86c218ae596ef421"],192]]}]]}],[],237711306252288000]
["journal",3]	[[1,237711306252289024,1000000.0,{"map":[["s33d13a2ae173b1d1",{"map":[[["s33d13a2ae173b1d1"],240]]}],["sr1978878b24283628",{"map":[[["sr1978878b24283628"],48]]}],["inputs",{"map":[[["inputs",{"inputs":["refund_order",{"map":[["amount",30],["order_id",1]]},null,null]}],0]]}]]}],[],null]
["journal",5]	[[1,237711306252292096,1000000.0,{"map":[["s84bb328f5d9e391f",{"map":[[["s84bb328f5d9e391f",[1,"8"]],48]]}]]}],[],237711306252292096]
["p581ce3680f074f22/0/charges",237711306252293120]	[[["p581ce3680f074f22",[1,"30"]],0,0,{"decimal":"30"},null]]
["journal",7]	[[1,237711306252294144,1000000.0,{"map":[["s84407166065114a3",{"map":[[["s84407166065114a3","/log",[2,"3"]],48]]}]]}],[],237711306252294144]
["journal",9]	[[1,237711306252296192,1000000.0,{"map":[["s2aac869a76d35bd7",{"map":[[["s2aac869a76d35bd7"],48]]}]]}],[],237711306252296192]');
INSERT INTO "cells" VALUES('project:default','1','1751558495
["journal",0]	[[1,-237711306252288000,1000000.0,{"map":[]}],[],237711306252288000]
["journal",2]	[[1,237711306252288002,1000000.0,{"map":[["s86c218ae596ef421",{"map":[[["s86c218ae596ef421"],2048]]}]]}],[],237711306252288000]
["journal",4]	[[1,237711306252291072,1000000.0,{"map":[["seb47709b76a3e9dd",{"map":[[["seb47709b76a3e9dd","a",[2,"0.1"]],48]]}]]}],[],237711306252291072]
["journal",6]	[[1,237711306252293120,1000000.0,{"map":[["p581ce3680f074f22",{"map":[[["p581ce3680f074f22",[1,"30"]],48]]}]]}],[[["p581ce3680f074f22/0"],[0,{"decimal":"50"},0,0]],[["p581ce3680f074f22/0/charges",237711306252293120],null]],237711306252293120]
["journal",8]	[[1,237711306252295168,1000000.0,{"map":[["s07cc66cf4299ad16",{"map":[[["s07cc66cf4299ad16","/notes"],768]]}]]}],[],237711306252295168]');
INSERT INTO "cells" VALUES('project:default','["calls"]','{"map":[[237711306252283904,["backup",{"map":[["sb353ce3cbd8d35b2",{"map":[[["sb353ce3cbd8d35b2"],48]]}]]},111,1000000.0,null,null]],[237711306252284928,["dump",{"map":[["sa290e367d7ac80f8",{"map":[[["sa290e367d7ac80f8","t"],48]]}]]},112,1000000.0,null,null]],[237711306252285952,["reindex",{"map":[["pef7d4dbfd79c8a2d",{"map":[[["pef7d4dbfd79c8a2d"],48]]}]]},113,1000000.0,null,null]],[237711306252286976,["edit",{"map":[["s2f943903157a8f5d",{"map":[[["s2f943903157a8f5d","/a.py"],192]]}]]},114,1000000.0,null,null]],[237711306252288000,["Bash",{"map":[]},115,1000000.0,[["sed",{"map":[["s86c218ae596ef421",{"map":[[["s86c218ae596ef421"],192]]}]]},[],[],true,true,false],["pytest",{"map":[["s86c218ae596ef421",{"map":[[["s86c218ae596ef421"],3072]]}]]},[0],[0],false,true,false]],null]],[237711306252289024,["refund_order",{"map":[["s33d13a2ae173b1d1",{"map":[[["s33d13a2ae173b1d1"],240]]}],["sr1978878b24283628",{"map":[[["sr1978878b24283628"],48]]}],["inputs",{"map":[[["inputs",{"inputs":["refund_order",{"map":[["amount",30],["order_id",1]]},null,null]}],0]]}]]},116,1000000.0,null,null]],[237711306252291072,["pay",{"map":[["seb47709b76a3e9dd",{"map":[[["seb47709b76a3e9dd","a",[2,"0.1"]],48]]}]]},118,1000000.0,null,null]],[237711306252292096,["profile",{"map":[["s84bb328f5d9e391f",{"map":[[["s84bb328f5d9e391f",[1,"8"]],48]]}]]},118,1000000.0,null,null]],[237711306252293120,["spend",{"map":[["p581ce3680f074f22",{"map":[[["p581ce3680f074f22",[1,"30"]],48]]}]]},118,1000000.0,null,null]],[237711306252294144,["append",{"map":[["s84407166065114a3",{"map":[[["s84407166065114a3","/log",[2,"3"]],48]]}]]},118,1000000.0,null,null]],[237711306252295168,["save",{"map":[["s07cc66cf4299ad16",{"map":[[["s07cc66cf4299ad16","/notes"],768]]}]]},118,1000000.0,null,null]],[237711306252296192,["alarm",{"map":[["s2aac869a76d35bd7",{"map":[[["s2aac869a76d35bd7"],48]]}]]},118,1000000.0,null,null]]]}');
INSERT INTO "cells" VALUES('project:default','main','2233671129
["rules"]	"{\"p581ce3680f074f22\":{\"ids\":[\"shared\"],\"scope\":\"project\",\"kind\":\"6818b64beda5104e\",\"permits\":[],\"restricts\":{\"3dad85ac953eab60\":[\"spend\"]},\"is_limit\":true,\"nodes\":[\"ccc6a5449d6f22b0\"],\"bits\":\"a6f6ccb9ab44b7bc\"},\"pef7d4dbfd79c8a2d\":{\"ids\":[\"shared-apart\"],\"scope\":\"project\",\"kind\":\"f687cf01de0f78a8\",\"permits\":[],\"restricts\":{\"f80899a56ce95db4\":[\"reindex\"],\"adb2ee82088cc6e5\":[\"compact\"]},\"safe_to_forget\":true,\"nodes\":[\"fdbff0daf441ba77\"],\"bits\":\"fa56ddfccc12c21f\"}}"
["policy"]	"4de37d0b3e501a9b"
counts	19 2 2160696185
["clock"]	1000000.0
["p581ce3680f074f22/0/serials"]	[0,1]
["pef7d4dbfd79c8a2d/running"]	[[237711306252285952,{"map":[[["pef7d4dbfd79c8a2d"],48]]}]]
["journal"]	[0,10,{"map":[[237711306252288000,0],[237711306252291072,4],[237711306252292096,5],[237711306252293120,6],[237711306252294144,7],[237711306252295168,8],[237711306252296192,9]]}]
["calls"]	@811101540
["p581ce3680f074f22/0"]	[0,{"decimal":"80"},0,0]');
INSERT INTO "cells" VALUES('session:sample','','v2:1798841512.191:e9c0d190979e3c34');
INSERT INTO "cells" VALUES('session:sample','0','4179927306
["s220086f35567f21f/0","ann"]	1
["sfc8bd4136eedd9dc","/src/16.py"]	2
["sfc8bd4136eedd9dc","/src/18.py"]	2
["sfc8bd4136eedd9dc","/src/20.py"]	2
["sfc8bd4136eedd9dc","/src/53.py"]	2
["sfc8bd4136eedd9dc","/src/65.py"]	2
["journal",1]	[[1,237711306252288001,1000000.0,{"map":[["s86c218ae596ef421",{"map":[[["s86c218ae596ef421"],192]]}]]}],[[["s86c218ae596ef421/running"],null]],237711306252288000]
["sr1978878b24283628/parts",0,1]	[1000000.0,30,false]
["s84bb328f5d9e391f/0/distinct",0,"8"]	1
["s84bb328f5d9e391f/0/charges",237711306252292096]	[[["s84bb328f5d9e391f",[1,"8"]],0,2,1,"8"]]');
INSERT INTO "cells" VALUES('session:sample','1','304749380
["sr1e875d3c5a3dff32",0,"1"]	[0,0,1000000.0,{"map":[["user_id","u1"],["id",1],["total",100]]}]
["s220086f35567f21f/0","bob"]	1
["sfc8bd4136eedd9dc","/src/1.py"]	2
["sfc8bd4136eedd9dc","/src/31.py"]	2
["sfc8bd4136eedd9dc","/src/42.py"]	2
["sr1978878b24283628/parts",0,0]	[1000000.0,30,true]
["journal",0]	[[1,-237711306252288000,1000000.0,{"map":[]}],[],237711306252288000]');
INSERT INTO "cells" VALUES('session:sample','10','697985031
["sfc8bd4136eedd9dc","/src/3.py"]	2
["sfc8bd4136eedd9dc","/src/33.py"]	2
["sfc8bd4136eedd9dc","/src/40.py"]	2');
INSERT INTO "cells" VALUES('session:sample','11','3254375893
["sfc8bd4136eedd9dc","/src/14.py"]	2
["sfc8bd4136eedd9dc","/src/22.py"]	2
["sfc8bd4136eedd9dc","/src/51.py"]	2
["sfc8bd4136eedd9dc","/src/67.py"]	2
["sfc8bd4136eedd9dc","/src/69.py"]	2
["s030f7180ceacf181","1"]	1
["sr1978878b24283628/reservations",237711306252289024]	[[0,"1",0,1,[1000000.0,30,false]]]
["s84407166065114a3/0","/log"]	[0,{"decimal":"9"},0,2]');
INSERT INTO "cells" VALUES('session:sample','2','4059391632
["s20833ab1b3eb903b","1"]	1
["s45eee62826908502/0/window",0,0]	[1000000.0,1,null]
["s84bb328f5d9e391f/0/distinct",0,"\u0000missing"]	1
["s8be675dbaabfc55e/0/distinct",0,"/srv/b.py"]	1
["sfc8bd4136eedd9dc","/src/4.py"]	2
["sfc8bd4136eedd9dc","/src/34.py"]	2
["sfc8bd4136eedd9dc","/src/47.py"]	2
["sfc8bd4136eedd9dc","/src/49.py"]	2
["s07cc66cf4299ad16/0/queue",0]	[1000000.0,["s07cc66cf4299ad16","/notes"]]
["journal",3]	[[1,237711306252289024,1000000.0,{"map":[["s33d13a2ae173b1d1",{"map":[[["s33d13a2ae173b1d1"],240]]}],["sr1978878b24283628",{"map":[[["sr1978878b24283628"],48]]}],["inputs",{"map":[[["inputs",{"inputs":["refund_order",{"map":[["amount",30],["order_id",1]]},null,{"map":[["user_id","u1"]]}]}],0]]}]]}],[[["sr1978878b24283628/parts",0,1],null],[["sr1978878b24283628",0,"1"],[0,30,30,0,1,1,0,1]],[["sr1978878b24283628/reservations",237711306252289024],null]],null]
["seb47709b76a3e9dd/0/charges",237711306252291072]	[[["seb47709b76a3e9dd","a",[2,"0.1"]],0,1,{"decimal":"0.1"},null]]
["s84407166065114a3/0/charges",237711306252294144]	[[["s84407166065114a3","/log",[2,"3"]],0,1,{"decimal":"3"},null]]');
INSERT INTO "cells" VALUES('session:sample','3','2165928947
["sr535eb459e7addf74/texts",0,0]	[1000000.0,true,"invite dee@x.org."]
["s45eee62826908502/0/window",0,1]	[1000000.0,1,null]
["sfc8bd4136eedd9dc","/\u00e9"]	2
["sfc8bd4136eedd9dc","/src/13.py"]	2
["sfc8bd4136eedd9dc","/src/25.py"]	2
["sfc8bd4136eedd9dc","/src/56.py"]	2
["sfc8bd4136eedd9dc","/src/58.py"]	2
["sfc8bd4136eedd9dc","/src/60.py"]	2
["s2f943903157a8f5d/0","/b.py"]	1000000.0
["s453f7db511c43e1b",null,null]	[{"state":["s453f7db511c43e1b",{"set":[{"set":[[{"node":"11e4fcbb44f73716"},null]]}]},[[false,{"set":[]}]],false]},{"map":[[1,[{"state":["s453f7db511c43e1b",{"set":[{"set":[[{"node":"11e4fcbb44f73716"},null]]}]},[[true,{"set":[]}]],false]},1]]]},1,[],false]
["journal",2]	[[1,237711306252288002,1000000.0,{"map":[["s86c218ae596ef421",{"map":[[["s86c218ae596ef421"],2048]]}]]}],[[["s86c218ae596ef421/running"],[[237711306252288001,{"map":[[["s86c218ae596ef421"],192]]}]]]],237711306252288000]');
INSERT INTO "cells" VALUES('session:sample','4','3382093066
["sfc8bd4136eedd9dc","/src/0.py"]	2
["sfc8bd4136eedd9dc","/src/7.py"]	2
["sfc8bd4136eedd9dc","/src/9.py"]	2
["sfc8bd4136eedd9dc","/src/30.py"]	2
["sfc8bd4136eedd9dc","/src/37.py"]	2
["sfc8bd4136eedd9dc","/src/39.py"]	2
["sfc8bd4136eedd9dc","/src/43.py"]	2
["sfc8bd4136eedd9dc","/src/44.py"]	2
["s21e9069183d4c872",null]	[{"state":["s21e9069183d4c872",{"set":[{"set":[[{"node":"71c3f8c419ff94fe"},null]]},{"set":[[{"node":"8083446d473134cf"},null]]}]},[],false]},{"map":[[2,[{"state":["s21e9069183d4c872",{"set":[{"set":[[{"node":"71c3f8c419ff94fe"},null]]},{"set":[[{"node":"8083446d473134cf"},null]]},{"set":[[{"node":"bce5bee2381303ff"},null]]}]},[],false]},1]]]},3,[],false]
["s64ca44213331f0bb/since/0","x"]	[1,true]
["sc925ec0448ede416/since/0","/c.py"]	[1,true]
["journal",5]	[[1,237711306252292096,1000000.0,{"map":[["s84bb328f5d9e391f",{"map":[[["s84bb328f5d9e391f",[1,"8"]],48]]}]]}],[[["s84bb328f5d9e391f/0/window",0,2],null],[["s84bb328f5d9e391f/0/distinct",0,"8"],null],[["s84bb328f5d9e391f/0"],[0,2,0,2]],[["s84bb328f5d9e391f/0/charges",237711306252292096],null]],237711306252292096]
["s84407166065114a3/0/window",0,1]	[1000000.0,{"decimal":"3"},null]');
INSERT INTO "cells" VALUES('session:sample','5','342288162
["s84bb328f5d9e391f/0/distinct",0,"-7"]	1
["sc34f22cf9907f90d/0","/x"]	2
["s84407166065114a3/0/window",0,0]	[1000000.0,{"decimal":"6"},null]
["sfc8bd4136eedd9dc","/src/10.py"]	2
["sfc8bd4136eedd9dc","/src/17.py"]	2
["sfc8bd4136eedd9dc","/src/19.py"]	2
["sfc8bd4136eedd9dc","/src/21.py"]	2
["sfc8bd4136eedd9dc","/src/26.py"]	2
["sfc8bd4136eedd9dc","/src/28.py"]	2
["sfc8bd4136eedd9dc","/src/52.py"]	2
["sfc8bd4136eedd9dc","/src/55.py"]	2
["sfc8bd4136eedd9dc","/src/63.py"]	2
["sfc8bd4136eedd9dc","/src/64.py"]	2
["s2f943903157a8f5d/0","/a.py"]	1000000.0
["s21e9069183d4c872","1"]	2
["s07cc66cf4299ad16","/notes"]	2
["s4866666df8800cd3/0","3c19264525569feefac6ce91feaa6156"]	1
["sr1978878b24283628",0,"1"]	[0,30,60,0,1,2,0,2]
["journal",4]	[[1,237711306252291072,1000000.0,{"map":[["seb47709b76a3e9dd",{"map":[[["seb47709b76a3e9dd","a",[2,"0.1"]],48]]}]]}],[[["seb47709b76a3e9dd/0/window",0,1],null],[["seb47709b76a3e9dd/0","a"],[0,{"decimal":"0.1"},0,1]],[["seb47709b76a3e9dd/0/charges",237711306252291072],null]],237711306252291072]
["s84bb328f5d9e391f/0/window",0,2]	[1000000.0,1,"8"]
["s07cc66cf4299ad16/0/began",237711306252295168]	1');
INSERT INTO "cells" VALUES('session:sample','6','2609509555
["sr535eb459e7addf74",0,null]	[0,17,0,1,0,17,null]
["s45eee62826908502/0/window",1,1]	[1000000.0,1,null]
["s84bb328f5d9e391f/0/window",0,1]	[1000000.0,1,"\u0000missing"]
["sfc8bd4136eedd9dc","/src/12.py"]	2
["sfc8bd4136eedd9dc","/src/15.py"]	2
["sfc8bd4136eedd9dc","/src/23.py"]	2
["sfc8bd4136eedd9dc","/src/24.py"]	2
["sfc8bd4136eedd9dc","/src/50.py"]	2
["sfc8bd4136eedd9dc","/src/57.py"]	2
["sfc8bd4136eedd9dc","/src/59.py"]	2
["sfc8bd4136eedd9dc","/src/61.py"]	2
["sfc8bd4136eedd9dc","/src/66.py"]	2
["sfc8bd4136eedd9dc","/src/68.py"]	2
["s2f943903157a8f5d","/a.py"]	1
["s2f943903157a8f5d",null]	[{"state":["s2f943903157a8f5d",{"set":[{"set":[[{"node":"04ca32e4abf55faf"},null]]}]},[[false,{"set":[]}]],false]},{"map":[[1,[{"state":["s2f943903157a8f5d",{"set":[{"set":[[{"node":"04ca32e4abf55faf"},null]]}]},[[true,{"set":[]}]],false]},1]]]},1,[],false]
["s453f7db511c43e1b","web","2"]	1
["s21e9069183d4c872/0/queue",1]	[1000000.0,["s21e9069183d4c872","2"]]
["s21e9069183d4c872/0/triggered","2"]	2
["s07cc66cf4299ad16/0/triggered","/notes"]	1
["seb47709b76a3e9dd/0/window",0,1]	[1000000.0,{"decimal":"0.1"},null]
["journal",7]	[[1,237711306252294144,1000000.0,{"map":[["s84407166065114a3",{"map":[[["s84407166065114a3","/log",[2,"3"]],48]]}]]}],[[["s84407166065114a3/0/window",0,1],null],[["s84407166065114a3/0","/log"],[0,{"decimal":"6"},0,1]],[["s84407166065114a3/0/charges",237711306252294144],null]],237711306252294144]');
INSERT INTO "cells" VALUES('session:sample','7','611297940
["s45eee62826908502/0/window",1,0]	[1000000.0,1,null]
["seb47709b76a3e9dd/0/window",0,0]	[1000000.0,{"decimal":"0.1"},null]
["s84bb328f5d9e391f/0/window",0,0]	[1000000.0,1,"-7"]
["s8be675dbaabfc55e/0/distinct",0,"/a.py"]	1
["sfc8bd4136eedd9dc","/old"]	1
["sfc8bd4136eedd9dc","/b.py"]	2
["sfc8bd4136eedd9dc","/src/2.py"]	2
["sfc8bd4136eedd9dc","/src/5.py"]	2
["sfc8bd4136eedd9dc","/src/32.py"]	2
["sfc8bd4136eedd9dc","/src/35.py"]	2
["sfc8bd4136eedd9dc","/src/41.py"]	2
["sfc8bd4136eedd9dc","/src/46.py"]	2
["sfc8bd4136eedd9dc","/src/48.py"]	2
["sfc8bd4136eedd9dc",null]	[{"state":["sfc8bd4136eedd9dc",{"set":[{"set":[[{"node":"6dbd98f6af39bda7"},null]]}]},[[false,{"set":[]}]],false]},{"map":[[2,[{"state":["sfc8bd4136eedd9dc",{"set":[{"set":[[{"node":"6dbd98f6af39bda7"},null]]}]},[[true,{"set":[]}]],false]},72]]]},2,[],false]
["s21e9069183d4c872/0/queue",0]	[1000000.0,["s21e9069183d4c872","1"]]
["s21e9069183d4c872/0/triggered","1"]	1
["s030f7180ceacf181",null]	[{"state":["s030f7180ceacf181",{"set":[{"set":[[{"node":"27a38d8e28d3382b"},null]]}]},[],false]},{"map":[[1,[{"state":["s030f7180ceacf181",{"set":[{"set":[[{"node":"07482cebdc83c9f9"},null]]},{"set":[[{"node":"27a38d8e28d3382b"},null]]}]},[],false]},1]]]},1,[],false]
["journal",6]	[[1,237711306252293120,1000000.0,{"map":[["p581ce3680f074f22",{"map":[[["p581ce3680f074f22",[1,"30"]],48]]}]]}],[],237711306252293120]');
INSERT INTO "cells" VALUES('session:sample','8','1179761
["sfc8bd4136eedd9dc","/src/11.py"]	2
["sfc8bd4136eedd9dc","/src/27.py"]	2
["sfc8bd4136eedd9dc","/src/29.py"]	2
["sfc8bd4136eedd9dc","/src/54.py"]	2
["sfc8bd4136eedd9dc","/src/62.py"]	2
["s07cc66cf4299ad16",null]	[{"state":["s07cc66cf4299ad16",{"set":[{"set":[[{"node":"71c3f8c419ff94fe"},null]]},{"set":[[{"node":"8083446d473134cf"},null]]}]},[],false]},{"map":[[2,[{"state":["s07cc66cf4299ad16",{"set":[{"set":[[{"node":"71c3f8c419ff94fe"},null]]},{"set":[[{"node":"8083446d473134cf"},null]]},{"set":[[{"node":"bce5bee2381303ff"},null]]}]},[],false]},1]]]},2,[],false]
["note","kept"]	"{\"by\": [\"an adapter\"]}"
["seb47709b76a3e9dd/0","a"]	[0,{"decimal":"0.2"},0,2]
["journal",9]	[[1,237711306252296192,1000000.0,{"map":[["s2aac869a76d35bd7",{"map":[[["s2aac869a76d35bd7"],48]]}]]}],[[["s2aac869a76d35bd7"],null],[["sees-all"],null]],237711306252296192]');
INSERT INTO "cells" VALUES('session:sample','9','159568251
["s20833ab1b3eb903b",null]	[{"state":["s20833ab1b3eb903b",{"set":[{"set":[[{"node":"11e4fcbb44f73716"},null]]}]},[[false,{"set":[]}]],false]},{"map":[[1,[{"state":["s20833ab1b3eb903b",{"set":[{"set":[[{"node":"11e4fcbb44f73716"},null]]}]},[[true,{"set":[]}]],false]},1]]]},1,[],false]
["s45eee62826908502/0","1"]	[0,2,0,2]
["sfc8bd4136eedd9dc","/src/6.py"]	2
["sfc8bd4136eedd9dc","/src/8.py"]	2
["sfc8bd4136eedd9dc","/src/36.py"]	2
["sfc8bd4136eedd9dc","/src/38.py"]	2
["sfc8bd4136eedd9dc","/src/45.py"]	2
["s21e9069183d4c872/0/answered","2"]	2
["journal",8]	[[1,237711306252295168,1000000.0,{"map":[["s07cc66cf4299ad16",{"map":[[["s07cc66cf4299ad16","/notes"],768]]}]]}],[[["s07cc66cf4299ad16/running"],null],[["s07cc66cf4299ad16/0/began",237711306252295168],null]],237711306252295168]');
INSERT INTO "cells" VALUES('session:sample','["head"]','[118,237711306252296192,0,0,{"map":[[237711306252283904,["backup",{"map":[["sb353ce3cbd8d35b2",{"map":[[["sb353ce3cbd8d35b2"],48]]}]]},111,1000000.0,null,null]],[237711306252284928,["dump",{"map":[["sa290e367d7ac80f8",{"map":[[["sa290e367d7ac80f8","t"],48]]}]]},112,1000000.0,null,null]],[237711306252285952,["reindex",{"map":[["pef7d4dbfd79c8a2d",{"map":[[["pef7d4dbfd79c8a2d"],48]]}]]},113,1000000.0,null,null]],[237711306252286976,["edit",{"map":[["s2f943903157a8f5d",{"map":[[["s2f943903157a8f5d","/a.py"],192]]}]]},114,1000000.0,null,null]],[237711306252288000,["Bash",{"map":[]},115,1000000.0,[["sed",{"map":[["s86c218ae596ef421",{"map":[[["s86c218ae596ef421"],192]]}]]},[],[],true,true,false],["pytest",{"map":[["s86c218ae596ef421",{"map":[[["s86c218ae596ef421"],3072]]}]]},[0],[0],false,true,false]],null]],[237711306252289024,["refund_order",{"map":[["s33d13a2ae173b1d1",{"map":[[["s33d13a2ae173b1d1"],240]]}],["sr1978878b24283628",{"map":[[["sr1978878b24283628"],48]]}],["inputs",{"map":[[["inputs",{"inputs":["refund_order",{"map":[["amount",30],["order_id",1]]},null,null]}],0]]}]]},116,1000000.0,null,null]],[237711306252291072,["pay",{"map":[["seb47709b76a3e9dd",{"map":[[["seb47709b76a3e9dd","a",[2,"0.1"]],48]]}]]},118,1000000.0,null,null]],[237711306252292096,["profile",{"map":[["s84bb328f5d9e391f",{"map":[[["s84bb328f5d9e391f",[1,"8"]],48]]}]]},118,1000000.0,null,null]],[237711306252293120,["spend",{"map":[["p581ce3680f074f22",{"map":[[["p581ce3680f074f22",[1,"30"]],48]]}]]},118,1000000.0,null,null]],[237711306252294144,["append",{"map":[["s84407166065114a3",{"map":[[["s84407166065114a3","/log",[2,"3"]],48]]}]]},118,1000000.0,null,null]],[237711306252295168,["save",{"map":[["s07cc66cf4299ad16",{"map":[[["s07cc66cf4299ad16","/notes"],768]]}]]},118,1000000.0,null,null]],[237711306252296192,["alarm",{"map":[["s2aac869a76d35bd7",{"map":[[["s2aac869a76d35bd7"],48]]}]]},118,1000000.0,null,null]]]}]');
INSERT INTO "cells" VALUES('session:sample','["rules"]','"{\"s7e8b1a2398c85440\":{\"ids\":[\"twice\"],\"scope\":\"session\",\"kind\":\"3f8882401b8f6995\",\"permits\":[],\"restricts\":{\"1196ad975345b870\":[\"deploy\"],\"d6be0fc8f178c3f3\":[\"redeploy\"]},\"is_limit\":true,\"nodes\":[\"26fb6758e78af470\"],\"bits\":\"3eb7995853ff965e\"},\"s220086f35567f21f\":{\"ids\":[\"once-each\"],\"scope\":\"session\",\"kind\":\"d8f42f8bf535764d\",\"permits\":[],\"restricts\":{\"99e1d64c5fca87a5\":[\"mail\"]},\"is_limit\":true,\"nodes\":[\"26fb6758e78af470\"],\"bits\":\"74b88d018b3d1237\"},\"s45eee62826908502\":{\"ids\":[\"hourly\"],\"scope\":\"session\",\"kind\":\"1faf4903fb1fd082\",\"permits\":[\"9b0b19af168cf8fc\"],\"restricts\":{\"15750f803ef9bfd8\":[\"sms\"]},\"is_limit\":true,\"window\":3600.0,\"nodes\":[\"26fb6758e78af470\"],\"bits\":\"85a2144f92c97483\"},\"seb47709b76a3e9dd\":{\"ids\":[\"budget\"],\"scope\":\"session\",\"kind\":\"862901de08bb3bef\",\"permits\":[],\"restricts\":{\"c066e43e5910f355\":[\"pay\"]},\"is_limit\":true,\"window\":3600.0,\"nodes\":[\"ccc6a5449d6f22b0\"],\"bits\":\"1a146ee26e59fa14\"},\"s84bb328f5d9e391f\":{\"ids\":[\"few-users\"],\"scope\":\"session\",\"kind\":\"85b03f28558c20ce\",\"permits\":[],\"restricts\":{\"076289b6d38f34ae\":[\"profile\"]},\"is_limit\":true,\"window\":86400.0,\"nodes\":[\"ccc6a5449d6f22b0\"],\"bits\":\"ed6985692a314447\"},\"s8be675dbaabfc55e\":{\"ids\":[\"few-files\"],\"scope\":\"session\",\"kind\":\"3e3ccc72557f6cce\",\"permits\":[],\"restricts\":{\"8aef8885390a07ae\":[\"touch\"]},\"is_limit\":true,\"nodes\":[\"26fb6758e78af470\"],\"bits\":\"77b9024a9dc038c4\"},\"sc34f22cf9907f90d\":{\"ids\":[\"one-wipe\"],\"scope\":\"session\",\"kind\":\"0d0204b922242da0\",\"permits\":[],\"restricts\":{\"6eb20f5ba1a4c03d\":[\"wipe\"]},\"is_limit\":true,\"nodes\":[\"26fb6758e78af470\"],\"bits\":\"4553e409ccd648e1\"},\"s84407166065114a3\":{\"ids\":[\"small-writes\"],\"scope\":\"session\",\"kind\":\"a264bbf643c069f0\",\"permits\":[],\"restricts\":{\"6fb33531f718ee51\":[\"append\"]},\"is_limit\":true,\"window\":86400.0,\"nodes\":[\"ccc6a5449d6f22b0\"],\"bits\":\"a86f1dddfb942c09\"},\"sfc8bd4136eedd9dc\":{\"ids\":[\"read-first\"],\"scope\":\"session\",\"kind\":\"c233690b3773159a\",\"permits\":[\"daf222bf2fb2b722\"],\"restricts\":{\"e0f711665ac66704\":[\"checkout\"]},\"safe_to_forget\":true,\"nodes\":[\"3a0f12c361bb9647\",\"6dbd98f6af39bda7\"],\"bits\":\"677d91325c5add4b\"},\"s2f943903157a8f5d\":{\"ids\":[\"tested-file\"],\"scope\":\"session\",\"kind\":\"d67f847d2bec58ec\",\"permits\":[\"1dd32b02f592226c\"],\"restricts\":{\"03afb697e396a0d4\":[\"edit\"]},\"safe_to_forget\":true,\"nodes\":[\"3a0f12c361bb9647\",\"04ca32e4abf55faf\"],\"bits\":\"852c4316deeaa13d\"},\"s453f7db511c43e1b\":{\"ids\":[\"staged\"],\"scope\":\"session\",\"kind\":\"73ca51af04692cab\",\"permits\":[\"359824ba74d29029\"],\"safe_to_forget\":true,\"nodes\":[\"de8d76e2ae474606\",\"11e4fcbb44f73716\"],\"bits\":\"3e8359e68ddda6ca\"},\"s20833ab1b3eb903b\":{\"ids\":[\"pending\"],\"scope\":\"session\",\"kind\":\"c3bfaf34b061cf39\",\"permits\":[\"ddc444bb9cba22a5\"],\"safe_to_forget\":true,\"nodes\":[\"de8d76e2ae474606\",\"11e4fcbb44f73716\"],\"bits\":\"362e9cad4258dc3c\"},\"s0ba4c57f5f6b456a\":{\"ids\":[\"fresh\"],\"scope\":\"session\",\"kind\":\"07e69ef98bc65ffa\",\"permits\":[\"0642ac28e9e3deec\"],\"safe_to_forget\":true,\"nodes\":[\"f66d29991756b947\"],\"bits\":\"e7699335661e25fe\"},\"s822aa5d6cf872311\":{\"ids\":[\"checked\"],\"scope\":\"session\",\"kind\":\"74dc480b07e0d165\",\"permits\":[\"8bedc2fe4d87de8d\"],\"safe_to_forget\":true,\"nodes\":[\"ea7d6ba60d4cf8f7\",\"02d06b656b838cf3\"],\"bits\":\"5bcb63bc29326b71\"},\"s86c218ae596ef421\":{\"ids\":[\"tests-before-commit\"],\"scope\":\"session\",\"kind\":\"b6de303518be4fd0\",\"permits\":[\"39b39dd5762506a1\"],\"restricts\":{\"424fafcc591e256f\":[\"sed\"]},\"safe_to_forget\":true,\"nodes\":[\"3a0f12c361bb9647\",\"6dbd98f6af39bda7\"],\"bits\":\"bc5b8cbf34a31a61\"},\"s21e9069183d4c872\":{\"ids\":[\"closed\"],\"scope\":\"session\",\"kind\":\"2a2ac35e116f8e29\",\"permits\":[\"caa856fac99a6856\"],\"restricts\":{\"fbcd3d6087412060\":[\"open\"]},\"nodes\":[\"bce5bee2381303ff\",\"043fc05e7945e38b\",\"8083446d473134cf\",\"71c3f8c419ff94fe\"],\"bits\":\"1f39dd6b4c168246\"},\"s07cc66cf4299ad16\":{\"ids\":[\"saved\"],\"scope\":\"session\",\"kind\":\"1362222bfb04c3dc\",\"permits\":[\"4ba577e7e00401ef\"],\"restricts\":{\"945ed0e2c3a29e60\":[\"change\"]},\"nodes\":[\"bce5bee2381303ff\",\"043fc05e7945e38b\",\"8083446d473134cf\",\"71c3f8c419ff94fe\"],\"bits\":\"b0264d16cd3f3cf6\"},\"s836b57455e563d88\":{\"ids\":[\"reported\"],\"scope\":\"session\",\"kind\":\"7caaee4b5388d1b8\",\"permits\":[\"78c5b0e1bb7f8056\"],\"nodes\":[\"c323324b88dae71c\"],\"bits\":\"9b1072b521b37652\"},\"sb353ce3cbd8d35b2\":{\"ids\":[\"apart\"],\"scope\":\"session\",\"kind\":\"07ed0b3a13ffd4d2\",\"permits\":[],\"restricts\":{\"83b15a8d07fa21c7\":[\"backup\"],\"2d1637387d7a7eba\":[\"migrate\"]},\"safe_to_forget\":true,\"nodes\":[\"fdbff0daf441ba77\"],\"bits\":\"4cfbbc971c0e7c89\"},\"sa290e367d7ac80f8\":{\"ids\":[\"table-apart\"],\"scope\":\"session\",\"kind\":\"7a3d91c22be4e33b\",\"permits\":[],\"restricts\":{\"5dd3c130cb003396\":[\"dump\"],\"10ca92341854b0ce\":[\"alter\"]},\"safe_to_forget\":true,\"nodes\":[\"fdbff0daf441ba77\"],\"bits\":\"dc7dcd161e544842\"},\"sa2113eef7a6f333f\":{\"ids\":[\"euros\"],\"scope\":\"session\",\"kind\":\"027502abde6aba72\",\"permits\":[],\"safe_to_forget\":true,\"nodes\":[\"2422d4abd4f8a284\"],\"bits\":\"7dbd077b63187c0e\"},\"s64ca44213331f0bb\":{\"ids\":[\"reviewed\"],\"scope\":\"session\",\"kind\":\"s64ca44213331f0bb\",\"restricts\":{\"s64ca44213331f0bb\":[\"merge\"]},\"nodes\":[\"f9534484b76e8155\",\"9721195c1ef8f984\",\"b1e437a15b40c981\",\"a2d08120c414c95e\"],\"bits\":\"36cc4bae10a7a3d6\"},\"sc925ec0448ede416\":{\"ids\":[\"linted\"],\"scope\":\"session\",\"kind\":\"sc925ec0448ede416\",\"restricts\":{\"sc925ec0448ede416\":[\"publish\"]},\"nodes\":[\"f9534484b76e8155\",\"9721195c1ef8f984\",\"b1e437a15b40c981\",\"a2d08120c414c95e\"],\"bits\":\"0dbd7cd6c981a244\"},\"s030f7180ceacf181\":{\"ids\":[\"sealed\"],\"scope\":\"session\",\"kind\":\"s030f7180ceacf181\",\"restricts\":{\"s030f7180ceacf181\":[\"fill\",\"seal\"]},\"nodes\":[\"07482cebdc83c9f9\",\"27a38d8e28d3382b\"],\"bits\":\"b14291371281290f\"},\"s2aac869a76d35bd7\":{\"ids\":[\"logged-next\"],\"scope\":\"session\",\"kind\":\"s2aac869a76d35bd7\",\"restricts\":{\"s2aac869a76d35bd7\":[\"*\"]},\"nodes\":[\"534aa80094d2be69\",\"657ed161d35173da\",\"3064e8e2b698248b\"],\"bits\":\"95485d46171df0de\"},\"s2142a0f285478115\":{\"ids\":[\"rare\"],\"scope\":\"session\",\"kind\":\"31bb9a23bd7ac57d\",\"permits\":[],\"restricts\":{\"e7f44bcddadaf7df\":[\"reboot\"]},\"is_limit\":true,\"nodes\":[\"07482cebdc83c9f9\"],\"bits\":\"2b3157663bd4bbb6\"},\"s3098397e37c5ed26\":{\"ids\":[\"signed\"],\"scope\":\"session\",\"kind\":\"027502abde6aba72\",\"permits\":[],\"safe_to_forget\":true,\"nodes\":[\"850bca5d20f83c8a\"],\"bits\":\"8c42a6d373e17e92\"},\"sbfdec8c6f9b8435c\":{\"ids\":[\"careful\"],\"scope\":\"session\",\"kind\":\"027502abde6aba72\",\"permits\":[],\"safe_to_forget\":true,\"nodes\":[\"850bca5d20f83c8a\"],\"bits\":\"0ebeede837300d0a\"},\"s1e213b4d6a9ee83d\":{\"ids\":[\"patient\"],\"scope\":\"session\",\"kind\":\"027502abde6aba72\",\"permits\":[],\"safe_to_forget\":true,\"nodes\":[\"850bca5d20f83c8a\"],\"bits\":\"e8707cbebb23cfd8\"},\"p581ce3680f074f22\":{\"ids\":[\"shared\"],\"scope\":\"project\",\"kind\":\"6818b64beda5104e\",\"permits\":[],\"restricts\":{\"3dad85ac953eab60\":[\"spend\"]},\"is_limit\":true,\"nodes\":[\"ccc6a5449d6f22b0\"],\"bits\":\"a6f6ccb9ab44b7bc\"},\"pef7d4dbfd79c8a2d\":{\"ids\":[\"shared-apart\"],\"scope\":\"project\",\"kind\":\"f687cf01de0f78a8\",\"permits\":[],\"restricts\":{\"f80899a56ce95db4\":[\"reindex\"],\"adb2ee82088cc6e5\":[\"compact\"]},\"safe_to_forget\":true,\"nodes\":[\"fdbff0daf441ba77\"],\"bits\":\"fa56ddfccc12c21f\"},\"s33d13a2ae173b1d1\":{\"ids\":[\"refund-fits\"],\"scope\":\"session\",\"kind\":\"027502abde6aba72\",\"permits\":[],\"safe_to_forget\":true,\"nodes\":[\"2422d4abd4f8a284\"],\"bits\":\"a6f19564c0ea5816\"},\"sr1e875d3c5a3dff32\":{\"ids\":[\"remember.session.order\"],\"scope\":\"session\",\"kind\":\"d0318546e1d5a034\",\"restricts\":{\"4adc8f12a3d3bb30\":[\"get_order\"],\"b90a57d1adf491ee\":[\"change_order\"]},\"safe_to_forget\":true},\"sr1978878b24283628\":{\"ids\":[\"remember.session.refunded\"],\"scope\":\"session\",\"kind\":\"2e19f50be897769b\",\"restricts\":{\"98b660dd21c45e3c\":[\"refund_order\"]},\"is_limit\":true},\"s275db0335aec8da7\":{\"ids\":[\"named\"],\"scope\":\"session\",\"kind\":\"027502abde6aba72\",\"permits\":[],\"safe_to_forget\":true,\"nodes\":[\"2422d4abd4f8a284\"],\"bits\":\"b0c315019ee85873\"},\"sr535eb459e7addf74\":{\"ids\":[\"remember.session.said\"],\"scope\":\"session\",\"kind\":\"af05cc642b693348\",\"restricts\":{\"718fd931bf59185b\":[\"user\"]}},\"s4866666df8800cd3\":{\"ids\":[\"no-loop\"],\"scope\":\"session\",\"kind\":\"bbd857ecfee9040a\",\"permits\":[],\"restricts\":{\"e7f44bcddadaf7df\":[\"reboot\"]},\"is_limit\":true,\"nodes\":[\"26fb6758e78af470\"],\"bits\":\"2b3157663bd4bbb6\"},\"s21d4a86a5e2692fe\":{\"ids\":[\"cooling\"],\"scope\":\"session\",\"kind\":\"8490ea60ea151896\",\"permits\":[],\"restricts\":{\"e7f44bcddadaf7df\":[\"reboot\"]},\"window\":3600.0,\"nodes\":[\"50a1543e96aca1b7\"],\"bits\":\"570e395b58a7d6f2\"},\"s84123af9049b6329\":{\"ids\":[\"recent\"],\"scope\":\"session\",\"kind\":\"s84123af9049b6329\",\"restricts\":{\"s84123af9049b6329\":[\"quote\"]},\"nodes\":[\"6e3bccc8402fe013\"],\"bits\":\"94d6113e862b506d\"}}"');
INSERT INTO "cells" VALUES('session:sample','main','410691926
["rules"]	@2345619244
["policy"]	"20e9c75db2c6a45e"
["context"]	"{\"user_id\": \"u1\"}"
["project"]	"default"
counts	185 12 477596105
["clock"]	1000000.0
["s822aa5d6cf872311"]	{"state":["s822aa5d6cf872311",{"set":[{"set":[[{"node":"02d06b656b838cf3"},null]]}]},[[true,{"set":[]}]],false]}
["sr535eb459e7addf74/serials"]	[0,1]
["confirmations"]	[[],[],true]
["s20833ab1b3eb903b/answers"]	[[256,["s20833ab1b3eb903b","1"],[["status",["pending"]]]]]
["sweep"]	286
["s7e8b1a2398c85440/0"]	2
["s45eee62826908502/0/serials"]	[0,2]
["seb47709b76a3e9dd/0/serials"]	[0,1]
["s84bb328f5d9e391f/0/serials"]	[0,1]
["s8be675dbaabfc55e/0/serials"]	[0,1]
["s8be675dbaabfc55e/0"]	[0,2,0,0]
["s84407166065114a3/0/serials"]	[0,1]
["s0ba4c57f5f6b456a/0"]	1000000.0
["s84123af9049b6329/0"]	[1000000.0]
["s84123af9049b6329/0/shapes"]	[[true]]
["s21e9069183d4c872/0"]	[0,2]
["s21e9069183d4c872/owing"]	[["s21e9069183d4c872","1"]]
["s07cc66cf4299ad16/owing"]	[["s07cc66cf4299ad16","/notes"]]
["s07cc66cf4299ad16/0"]	[0,1]
["s64ca44213331f0bb/since/0/shapes"]	[1,[[true,true]]]
["sc925ec0448ede416/since/0/shapes"]	[1,[[true,true]]]
["s2142a0f285478115/0"]	1
["s21d4a86a5e2692fe/0"]	[1000000.0]
["s21d4a86a5e2692fe/0/shapes"]	[[true]]
["standing"]	[null,[],"",[],{"map":[]},{"map":[]},{"map":[["patient",2]]}]
["s86c218ae596ef421"]	{"state":["s86c218ae596ef421",{"set":[{"set":[[{"node":"6dbd98f6af39bda7"},null]]}]},[[true,{"set":[]}]],false]}
["sr1978878b24283628/serials"]	[0,1]
["sb353ce3cbd8d35b2/running"]	[[237711306252283904,{"map":[[["sb353ce3cbd8d35b2"],48]]}]]
["sa290e367d7ac80f8/running"]	[[237711306252284928,{"map":[[["sa290e367d7ac80f8","t"],48]]}]]
["s2f943903157a8f5d/running"]	[[237711306252286976,{"map":[[["s2f943903157a8f5d","/a.py"],192]]}]]
["s86c218ae596ef421/running"]	[[237711306252288001,{"map":[[["s86c218ae596ef421"],192]]}],[237711306252288002,{"map":[[["s86c218ae596ef421"],2048]]}]]
["approvals"]	[["562a59a21e01f835","71e49a39a35620ef",["signed"],1000000.0,1003600.0,"approved","call","wire","{\"amount\": 5}","The agent wants to call wire(amount=5).\nRule ''signed'' asks for a look.",null,"",null,null]]
["journal"]	[0,10,{"map":[[237711306252288000,0],[237711306252291072,4],[237711306252292096,5],[237711306252293120,6],[237711306252294144,7],[237711306252295168,8],[237711306252296192,9]]}]
["s84bb328f5d9e391f/0"]	[0,3,0,3]
["s07cc66cf4299ad16/running"]	[[237711306252295168,{"map":[[["s07cc66cf4299ad16","/notes"],768]]}]]
["s2aac869a76d35bd7"]	{"state":["s2aac869a76d35bd7",{"set":[{"set":[[{"node":"3064e8e2b698248b"},null]]},{"set":[[{"node":"534aa80094d2be69"},1]]}]},[],false]}
["sees-all"]	{"set":["s2aac869a76d35bd7"]}
["head"]	@2409009152');
INSERT INTO "cells" VALUES('store','commits','232');
COMMIT;
