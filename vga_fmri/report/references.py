"""The works that the methods paragraph can cite."""

# By how the text names each: where it appeared, and its DOI.
_WORKS = {
    "Abraham et al., 2014": ("Frontiers in Neuroinformatics 8, 14", "10.3389/fninf.2014.00014"),
    "Birn et al., 2008": ("NeuroImage 40, 644–654", "10.1016/j.neuroimage.2007.11.059"),
    "Brett et al., NiBabel": ("Zenodo", "10.5281/zenodo.591597"),
    "Chang et al., 2009": ("NeuroImage 44, 857–869", "10.1016/j.neuroimage.2008.09.029"),
    "Davis et al., 2014": ("Cerebral Cortex 24, 1332–1350", "10.1093/cercor/bhs416"),
    "Esteban et al., 2019": ("Nature Methods 16, 111–116", "10.1038/s41592-018-0235-4"),
    "Fonov et al., 2011": ("NeuroImage 54, 313–327", "10.1016/j.neuroimage.2010.07.033"),
    "Forman et al., 1995": ("Magnetic Resonance in Medicine 33, 636–647", "10.1002/mrm.1910330508"),
    "Glover et al., 2000": (
        "Magnetic Resonance in Medicine 44, 162–167",
        "10.1002/1522-2594(200007)44:1<162::AID-MRM23>3.0.CO;2-E",
    ),
    "Gorgolewski et al., 2011": ("Frontiers in Neuroinformatics 5, 13", "10.3389/fninf.2011.00013"),
    "Greenhouse & Geisser, 1959": ("Psychometrika 24, 95–112", "10.1007/BF02289823"),
    "Greve & Fischl, 2009": ("NeuroImage 48, 63–72", "10.1016/j.neuroimage.2009.06.060"),
    "Harris et al., 2020": ("Nature 585, 357–362", "10.1038/s41586-020-2649-2"),
    "Hasson et al., 2018": ("Scientific Reports 8, 3557", "10.1038/s41598-018-21785-0"),
    "Hunter, 2007": ("Computing in Science & Engineering 9, 90–95", "10.1109/MCSE.2007.55"),
    "Jenkinson et al., 2012": ("NeuroImage 62, 782–790", "10.1016/j.neuroimage.2011.09.015"),
    "Lacasa et al., 2008": ("PNAS 105, 4972–4975", "10.1073/pnas.0709247105"),
    "Lam et al., 2015": ("Proceedings of LLVM-HPC 2015", "10.1145/2833157.2833162"),
    "Lowekamp et al., 2013": ("Frontiers in Neuroinformatics 7, 45", "10.3389/fninf.2013.00045"),
    "Luque et al., 2009": ("Physical Review E 80, 046103", "10.1103/PhysRevE.80.046103"),
    "MacKinnon & White, 1985": (
        "Journal of Econometrics 29, 305–325",
        "10.1016/0304-4076(85)90158-7",
    ),
    "Mehta et al., 2024": ("Imaging Neuroscience 2, 1–26", "10.1162/imag_a_00257"),
    "Nichols & Holmes, 2002": ("Human Brain Mapping 15, 1–25", "10.1002/hbm.1058"),
    "Power et al., 2012": ("NeuroImage 59, 2142–2154", "10.1016/j.neuroimage.2011.10.018"),
    "Rorden et al., 2024": ("Aperture Neuro 4", "10.52294/001c.94384"),
    "Smyth, 2004": (
        "Statistical Applications in Genetics and Molecular Biology 3, 3",
        "10.2202/1544-6115.1027",
    ),
    "Virtanen et al., 2020": ("Nature Methods 17, 261–272", "10.1038/s41592-019-0686-2"),
    "Winkler et al., 2014": ("NeuroImage 92, 381–397", "10.1016/j.neuroimage.2014.01.060"),
    "Yushkevich et al., 2016": (
        "Alzheimer's & Dementia 12, P126–P127",
        "10.1016/j.jalz.2016.06.205",
    ),
}


def references(text: str) -> list[tuple[str, str, str]]:
    """The works that the text names."""
    return [(name, *work) for name, work in _WORKS.items() if name in text]
