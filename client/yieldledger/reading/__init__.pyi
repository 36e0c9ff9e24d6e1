from .headings import attribute_name as attribute_name
from .options import ReadOptions as ReadOptions
from .reader import Reading as Reading
from .reader import read as read
from .sources import Source as Source
from .sources import Upload as Upload
