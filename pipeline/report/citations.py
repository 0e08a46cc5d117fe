"""The works that more than one section cites."""

DENG = (
    "Deng Y, de Lima Hedayioglu F, Kalfon J, Chu D, von der Haar T (2020). Hidden patterns of codon usage bias across "
    "kingdoms. J R Soc Interface 17: 20190819."
)
LIU = (
    "Liu SS, Hockenberry AJ, Jewett MC, Amaral LAN (2018). A novel framework for evaluating the performance of codon "
    "usage bias metrics. J R Soc Interface 15: 20170667."
)
NEIGHBOUR_JOINING = "Saitou N, Nei M (1987). Mol Biol Evol 4: 406. [neighbour joining]"
PYHMMER = "Larralde M, Zeller G (2023). Bioinformatics 39: btad214. [PyHMMER]"
