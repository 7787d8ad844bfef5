"""One table of three rows, as several programs write it."""

CSV = 'id,race,risk\n1,"Black, other",0.25\n2,,0.5\n3,Métis,-1\n'
TSV = "id\trace\trisk\n1\tBlack, other\t0.25\n2\t\t0.5\n3\tMétis\t-1\n"
PRINTOUTS = {
    "cBioPortal": "#Who\tRace\tRisk, 1 year\n#STRING\tSTRING\tNUMBER\n#1\t1\t1\n" + TSV,
    "many comments": "# it's \"quoted, with; all, sorts, of, signs\n" * 80 + "\n" + CSV + "# The end\n",
    "SQL comment": "-- select id, race, risk from patients\n" + CSV,
    "other comments": "% id, race, risk\n* by, someone, else\n" + CSV,
    "TCGA": TSV.replace("risk\n", "risk\nbarcode\trace\trisk_1\nCDE_ID:1\tCDE_ID:\tCDE_ID:3\n"),
    "joined files": CSV.replace("2,", "\ufeffid,race,risk\n2,"),
    "psql": """\
icu=# select id, race, risk from patients;
 id |     race     | risk
----+--------------+------
  1 | Black, other | 0.25
  2 |              |  0.5
  3 | Métis        |   -1
(3 rows)

Time: 0.412 ms
""",
    "psql unaligned": TSV.replace("\t", "|") + "(3 Zeilen)\n",
    "mysql": """\
mysql> select id, race, risk
    -> from patients;
+----+--------------+------+
| id | race         | risk |
+----+--------------+------+
|  1 | Black, other | 0.25 |
|  2 | NULL         |  0.5 |
|  3 | Métis        |   -1 |
+----+--------------+------+
3 rows in set, 1 warning (0.00 sec)
""",
    "sqlcmd": """\
Changed database context to 'icu'.
id          race            risk
----------- --------------- --------
          1 Black, other        0.25
          2 NULL                 0.5
          3 Métis                 -1

(3 rows affected)

Completion time: 2020-01-31T10:00:00.1234567+01:00
""",
    "sqlcmd with commas": CSV.replace("risk\n", "risk\n--,----,----\n") + "\n(3 row(s) affected)\n",
    "sqlcmd with tabs": TSV.replace("risk\n", "risk\n--\t----\t----\n") + "\n(3 rows affected)\n",
    "sqlplus": """\
SQL> select id, race, risk
  2  from patients;

\tid race\t\t      risk
---------- ------------ ----------
\t 1 Black, other       0.25
\t 2\t\t       0.5
\f
\tid race\t\t      risk
---------- ------------ ----------
\t 3 Métis\t\t-1

3 rows selected.

SQL> spool off
""",
    "sqlplus with CSV markup": "SQL> select id, race, risk from t;\n\n"
    + CSV
    + "\n3 rows selected.\n\nSQL> spool off\n",
    "sqlite box": """\
┌────┬──────────────┬──────┐
│ id │     race     │ risk │
├────┼──────────────┼──────┤
│ 1  │ Black, other │ 0.25 │
│ 2  │              │ 0.5  │
│ 3  │ Métis        │ -1   │
└────┴──────────────┴──────┘
""",
    "Markdown": "|id|race|risk|\n|--:|:---|---:|\n|1|Black, other|0.25|\n|2||0.5|\n|3|Métis|-1|\n",
    "underlined title": "The cohort\n==========\n" + CSV,
}
